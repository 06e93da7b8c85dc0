/*
 * Every request about an open file. REQUEST(KIND, handler, naming) gives the client REQUEST_KIND for symbolizer_call
 * (client.h), and runs `handler` (served_file.h) in the child. A naming request may take longer, and separate debug
 * data is looked for before a file's first one.
 */
REQUEST(OPEN, serve_open, false)
REQUEST(CLOSE, serve_close, false)
REQUEST(DEBUG_LINK, serve_debug_link, false)
REQUEST(DEBUG_FILE, serve_debug_file, true)
REQUEST(UNWIND_RULE, serve_unwind_rule, false)
REQUEST(NAME, serve_name, true)
REQUEST(MODULE, serve_module, true)
REQUEST(OWN_USERS, serve_own_users, true)
REQUEST(OWN_RANGE, serve_own_range, true)
REQUEST(RUNTIME_SITES, serve_runtime_sites, false)
REQUEST(CLOSURE_SHAPE, serve_closure_shape, false)
REQUEST(HEAP_CHECK, serve_heap_check, true)
REQUEST(COUNT_POINTS, serve_count_points, true)
REQUEST(DISASSEMBLE, serve_disassemble, true)
REQUEST(LIST_POINTS, serve_list_points, true)
REQUEST(DESCRIBE_POINTS, serve_describe_points, true)
