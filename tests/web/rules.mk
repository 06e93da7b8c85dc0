# The npm packages that check the HTML page and open exports. Building ghcprof needs none of them.

WEB_TOOLS := tests/web/node_modules
.PHONY: web-tools
web-tools: $(WEB_TOOLS)/.package-lock.json

$(WEB_TOOLS)/.package-lock.json: tests/web/package.json tests/web/package-lock.json
	cd tests/web && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

.PHONY: lint-web
lint: lint-web
lint-web: web-tools
	$(WEB_TOOLS)/.bin/tsc --checkJs --noEmit --allowJs --strict --target es2022 --module es2022 \
		--moduleResolution bundler --typeRoots $(PAGE_FOLDER) $(filter %.js,$(PAGE_SOURCES))
	$(WEB_TOOLS)/.bin/eslint --max-warnings 0 --config tests/web/eslint.config.mjs $(PAGE_FOLDER)
	shellcheck userspace/formats/html/build-page.sh
