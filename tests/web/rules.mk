# The npm packages that check the HTML page and open exports. Building ghcprof needs none of them.

WEB_TOOLS := tests/web/node_modules
.PHONY: web-tools
web-tools: $(WEB_TOOLS)/.package-lock.json

$(WEB_TOOLS)/.package-lock.json: tests/web/package.json tests/web/package-lock.json
	cd tests/web && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@
