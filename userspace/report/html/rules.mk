include tests/web/rules.mk
