EXTRA_DIST += contrib/minicluster contrib/packages contrib/quickstart

# The tarball has every file of the repository, named in a local.mk or not. It keeps the list as
# MANIFEST, from which it can make itself again.
dist-hook:
	$(AM_V_GEN)if test -e '$(srcdir)/.git'; \
	then git -C '$(srcdir)' -c core.quotePath=false ls-files -- ':!.ci' ':!.gitignore'; \
	else cat '$(srcdir)/MANIFEST'; fi >'$(distdir)/MANIFEST'
	$(AM_V_at)list=$$(realpath '$(distdir)/MANIFEST') && cd '$(srcdir)' && \
	xargs -d '\n' -a "$$list" cp -p --parents --remove-destination -t "$${list%/*}"

# Each builds from the tarball, and leaves its packages in packages/. The flags of this build do not
# reach theirs.
PACKAGE_ENV = env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS
deb: dist-gzip
	rm -rf packages/deb && $(MKDIR_P) packages/deb && tar -xf $(distdir).tar.gz -C packages/deb
	cd packages/deb/$(distdir) && cp -r contrib/debian . && \
	$(PACKAGE_ENV) DEB_BUILD_OPTIONS="$${DEB_BUILD_OPTIONS-nocheck noautodbgsym}" dpkg-buildpackage -b -uc
	ls packages/deb/*.deb
rpm: dist-gzip
	rm -rf packages/rpm && $(MKDIR_P) packages/rpm
	$(PACKAGE_ENV) rpmbuild -tb --define "_topdir $$PWD/packages/rpm" $(RPMFLAGS) $(distdir).tar.gz
	ls packages/rpm/RPMS/*/*.rpm
distclean-local:
	rm -rf packages
.PHONY: deb rpm

# Made by make, since configure knows folders only as ${prefix}/...
cmakedir = $(libdir)/cmake/InfiniCCL
cmake_DATA = contrib/cmake/InfiniCCLConfig.cmake contrib/cmake/InfiniCCLConfigVersion.cmake
modulefiledir = $(datadir)/modulefiles/$(PACKAGE)
modulefile_DATA = contrib/modulefiles/$(VERSION)
CLEANFILES += $(cmake_DATA) $(modulefile_DATA)
FILL_IN = $(MKDIR_P) $(@D) && sed -e 's|@VERSION[@]|$(VERSION)|' -e 's|@prefix[@]|$(prefix)|' \
	-e 's|@bindir[@]|$(bindir)|' -e 's|@libdir[@]|$(libdir)|' -e 's|@mandir[@]|$(mandir)|' \
	-e "s|@to_include[@]|$$(realpath -ms --relative-to='$(cmakedir)' '$(includedir)')|" $< >$@
$(cmake_DATA): %: %.in Makefile
	$(AM_V_GEN)$(FILL_IN)
$(modulefile_DATA): contrib/modulefile.in Makefile
	$(AM_V_GEN)$(FILL_IN)

# bash-completion loads the file that has a command's name, so each command gets a copy.
completiondir = $(datadir)/bash-completion/completions
COMPLETIONS = $(foreach name,$(notdir $(bin_PROGRAMS)),'$(DESTDIR)$(completiondir)/$(name)')
install-data-local: install-completions
install-completions:
	for file in $(COMPLETIONS); do \
	    $(MKDIR_P) '$(DESTDIR)$(completiondir)' && \
	    $(INSTALL_DATA) '$(srcdir)/contrib/completion/commands.bash' "$$file" || exit; \
	done
uninstall-local: uninstall-completions
uninstall-completions:
	rm -f $(COMPLETIONS)
.PHONY: install-completions uninstall-completions

if HAVE_SLURM
plugstack_DATA += contrib/completion/slurm-completion.bash
endif

check_PROGRAMS += contrib/measure/footprint
contrib_measure_footprint_LDADD = libinfiniccl.la
if HAVE_OMPI
check_LTLIBRARIES += contrib/measure/libstartup.la
contrib_measure_libstartup_la_SOURCES = contrib/measure/startup_mpi.c
contrib_measure_libstartup_la_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CFLAGS)
endif
EXTRA_DIST += contrib/measure/applications contrib/measure/compression contrib/measure/run \
	$(wildcard $(srcdir)/contrib/measure/*.py)
