/* On the include path only in builds that bsan checks: test for it with __has_include(<bsan.h>). */
#ifndef BSAN_H
#define BSAN_H

#define BSAN_ENABLED 1

#endif
