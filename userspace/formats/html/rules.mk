# Embeds the HTML page. The modules are in dependency order.

PAGE_FOLDER := userspace/formats/html/page
PAGE_MODULES := payload format shape calls matches boxes address dom significance colours names tooltip minimap flame \
	breadcrumb calltree table columns source details sidebar legend header series tracks timeline served viewer controls main
PAGE_SOURCES := $(addprefix $(PAGE_FOLDER)/,page.html page.css $(PAGE_MODULES:=.js))
GENERATED_HEADERS += $(GENERATED)/page_bytes.h

$(GENERATED)/page.html: userspace/formats/html/build-page.sh $(PAGE_SOURCES)
	@mkdir -p $(@D)
	@echo "PAGE $@"
	@sh $^ >$@

$(GENERATED)/page_bytes.h: $(GENERATED)/page.html
	@od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

include tests/web/rules.mk
