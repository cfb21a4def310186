# make rpm, or rpmbuild -tb infiniccl-VERSION.tar.gz
# Leave an MPI's backend out with --without openmpi or --without mpich.
%bcond_without openmpi
%bcond_without mpich
%global base_release 1
%global _configure ../configure

# Slurm loads a plugin only if it was built for the same release, such as 22.05.
%global slurm_number %(echo SLURM_VERSION_NUMBER | cpp -P -include slurm/slurm_version.h 2>/dev/null | tail -n 1)
%define slurm_release() %(n=%{slurm_number}; printf %%d.%%02d $((n >> 16)) $(((n >> 8 & 255) + %1)))

# What only a module needs, such as an MPI, is optional.
%global __requires_exclude_from ^%{_libdir}/infiniccl/
%global __provides_exclude_from ^%{_libdir}/(infiniccl|slurm)/

Name:           infiniccl
Version:        0.2.0
Release:        %{base_release}%{?dist}
Summary:        Collective communication for Slurm jobs
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pkgconfig(hwloc)
BuildRequires:  pkgconfig(jansson)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(pmix)
BuildRequires:  pkgconfig(ucx)
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  slurm-devel
%if %{with openmpi}
BuildRequires:  openmpi-devel
%endif
%if %{with mpich}
BuildRequires:  mpich-devel
%endif
Recommends:     ucx

%description
InfiniCCL for Slurm runs collectives such as AllReduce on CPUs and on many
vendors' GPUs, behind one API in the style of NCCL. This package has the
library and the modules that it loads.

%package devel
Summary:        Development files of InfiniCCL for Slurm
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description devel
The headers, the pkg-config and CMake packages and the manual of the API.
A program that was linked against InfiniCCL 0.1 needs this package to run.

%package tools
Summary:        Commands of InfiniCCL for Slurm
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description tools
The commands that launch, measure and diagnose jobs, and the manual.

%package slurm
Summary:        Slurm plugin that adds the --iccl options
Release:        %{base_release}.slurm%{slurm_release 0}%{?dist}
Requires:       %{name}-tools%{?_isa} = %{version}-%{base_release}%{?dist}
Requires:       slurm >= %{slurm_release 0}
Requires:       slurm < %{slurm_release 1}

%description slurm
The SPANK plugin that adds the --iccl options to srun, sbatch and salloc.
To turn it on, include %{_datadir}/infiniccl/iccl.conf from plugstack.conf.

%prep
%autosetup

%build
mkdir build
cd build
# Each MPI has a prefix of its own.
export PKG_CONFIG_PATH=%{_libdir}/openmpi/lib/pkgconfig:%{_libdir}/mpich/lib/pkgconfig
%configure --with-slurm --with-pmix --with-ucx --with-hwloc --with-jansson --with-yaml \
    --with-ompi=%{?with_openmpi:yes}%{!?with_openmpi:no} \
    --with-mpich=%{?with_mpich:yes}%{!?with_mpich:no}
%make_build

%install
%make_install -C build
find examples -name local.mk -delete
mkdir -p %{buildroot}%{_libdir}/infiniccl
find %{buildroot} -name '*.la' -delete
rm -r %{buildroot}%{_datadir}/modulefiles

%files
%license LICENSE
%{_libdir}/lib*.so.*
%{_libdir}/infiniccl/

%files devel
%doc examples
%{_includedir}/infiniccl/
%{_libdir}/lib*.so
%{_libdir}/cmake/InfiniCCL/
%{_libdir}/pkgconfig/*.pc
%{_mandir}/man3/*

%files tools
%doc README.md docs/*.md
%{_bindir}/*
%{_datadir}/bash-completion/completions/*
%{_mandir}/man[157]/*

%files slurm
%license LICENSE
%{_libdir}/slurm/*.so
%{_datadir}/infiniccl/
