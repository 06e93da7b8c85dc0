/* Making outside text safe to show. */
#pragma once

#include <stddef.h>

/*
 * Replaces with '?', in place, each byte that is not valid UTF-8 and each byte of a control character (C0, DEL, C1)
 * or of a direction override. Every name, path and label passes through here on its way into ghcprof.
 */
char *text_clean(char *text);
