/* Tells bsan what it cannot see for itself: the blocks of a pool or an arena, and borrows in C.
 *
 * bsan's compilers find this file as <bsan.h>. Copy it into a project for other compilers too: there
 * every function returns its pointer and does nothing. BSAN_ENABLED is defined only in checked builds.
 *
 * A result has the address of its argument, but other rights. Use it in the argument's place.
 * A null pointer is returned as it is.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef BSAN_H
#define BSAN_H

#include <stddef.h>

#ifdef __BSAN__
#define BSAN_ENABLED 1
#define BSAN_FUNCTION_(type, name, parameters, inert) type name parameters __asm__("__" #name);
#elif defined(__GNUC__)
#define BSAN_FUNCTION_(type, name, parameters, inert) static __inline__ type name parameters { inert; }
#else
#define BSAN_FUNCTION_(type, name, parameters, inert) static inline type name parameters { inert; }
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Makes these bytes of a pool an allocation of their own, and returns the pointer to hand out. */
BSAN_FUNCTION_(void *, bsan_block_begin, (void *start, size_t size), (void)size; return start)

/* Ends a block. Returns a pointer with the pool's rights, for the allocator's own bookkeeping. */
BSAN_FUNCTION_(void *, bsan_block_end, (void *block), return block)

/* Ends every block that starts in these bytes of a pool, as when an arena is reset. */
BSAN_FUNCTION_(void, bsan_blocks_end, (void *start, size_t size), (void)start; (void)size)

/* Until the borrow ends, nothing may change or free these bytes. The result may only read them. */
BSAN_FUNCTION_(const void *, bsan_borrow_shared, (const void *start, size_t size), (void)size; return start)

/* Until the borrow ends, only the result may read or write these bytes, and nothing may free them. */
BSAN_FUNCTION_(void *, bsan_borrow_unique, (void *start, size_t size), (void)size; return start)

/* Ends a borrow, and with it every pointer that came from it. */
BSAN_FUNCTION_(void, bsan_borrow_end, (const void *borrow), (void)borrow)

/* Gives a pointer into a block or a borrow the rights of the pointer that it was declared through. */
BSAN_FUNCTION_(void *, bsan_outer_pointer, (const void *pointer), return (void *)(size_t)pointer)

/* Draws the borrow tree of the pointer's allocation on standard error. */
BSAN_FUNCTION_(void, bsan_print_tree, (const void *pointer), (void)pointer)

#ifdef __cplusplus
}
#endif

#undef BSAN_FUNCTION_

#endif
