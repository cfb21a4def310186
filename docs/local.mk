API_PAGES = \
	docs/man/infiniccl.3 docs/man/infinicclAllReduce.3 docs/man/infinicclCommInitAll.3 \
	docs/man/infinicclInit.3 docs/man/infinicclMemAlloc.3 docs/man/infinicclSend.3 \
	docs/man/infinicclRangeBegin.3 docs/man/infinicclRequestWait.3 docs/man/infinicclCommShrink.3
dist_man_MANS += $(API_PAGES) docs/man/iccl.7

# A page's other functions: those after the first name in its NAME section.
man_aliases = $(shell sed -n '/^\.SH NAME/,/^\\-/{/^[.\\]/d;s/,/ /g;p}' '$(srcdir)/$1' | xargs | cut -sd' ' -f2-)
man_links = $(foreach name,$(call man_aliases,$1),'$(DESTDIR)$(man3dir)/$(name).3')

install-data-local: install-man-links
install-man-links:
	$(MKDIR_P) '$(DESTDIR)$(man3dir)'
	$(AM_V_at)$(foreach page,$(API_PAGES),\
	    for link in $(call man_links,$(page)); do ln -sf $(notdir $(page)) "$$link" || exit; done;)
uninstall-local: uninstall-man-links
uninstall-man-links:
	$(AM_V_at)rm -f $(foreach page,$(API_PAGES),$(call man_links,$(page)))
.PHONY: install-man-links uninstall-man-links
