# The folder that a launcher appends to PYTHONPATH. Launchers seek it where they seek the libraries
# that they preload, so a build tree has it in .libs.
TORCH_NOTICE = tools/intercept/torch/iccl_notice.py
TORCH_NOTICE_INFO = tools/intercept/torch/iccl_notice-1.dist-info
TORCH_BUILT = .libs/intercept_torch

torchdir = $(pkglibdir)/intercept_torch
dist_torch_DATA = $(TORCH_NOTICE)
torch_DATA = $(TORCH_BUILT)/source.tar.gz
torchinfodir = $(torchdir)/iccl_notice-1.dist-info
dist_torchinfo_DATA = $(TORCH_NOTICE_INFO)/METADATA $(TORCH_NOTICE_INFO)/entry_points.txt

all-local: $(TORCH_BUILT)/iccl_notice.py
$(TORCH_BUILT)/iccl_notice.py: $(dist_torch_DATA) $(dist_torchinfo_DATA)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	cp -r --no-preserve=mode '$(srcdir)/$(TORCH_NOTICE_INFO)' '$(srcdir)/$(TORCH_NOTICE)' $(@D)

# What the notice tells pip to install. It is an archive because pip writes into a source folder.
TORCH_PACKAGE_FILES := LICENSE $(sort $(shell cd '$(srcdir)' && \
	find contrib/pytorch include/infiniccl \( -name tests -o -name build -o -name '.*' \
	    -o -name __pycache__ -o -name '*.egg-info' \) -prune -o -type f -print))
$(TORCH_BUILT)/source.tar.gz: $(TORCH_PACKAGE_FILES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	tar -czf $@ -C '$(srcdir)' --owner=0 --group=0 --mode=u+w,go-w,a+r $(TORCH_PACKAGE_FILES)

# Python leaves its cache there in a job of the folder's owner.
uninstall-local: uninstall-torch-cache
uninstall-torch-cache:
	rm -rf '$(DESTDIR)$(torchdir)/__pycache__'
.PHONY: uninstall-torch-cache
