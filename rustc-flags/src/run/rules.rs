//! What each kind of violation means and how it is mended, for those who see no report.

use bsan_abi::Kind;

const ONE_RAW_POINTER: &str =
    "Derive both pointers from one raw pointer, and make no reference to the memory in between.";
const PASS_A_RAW_POINTER: &str =
    "Pass a raw pointer instead of the reference, or reach the memory through the argument.";

/// The meaning, and the usual repair.
pub fn describe(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::InvalidatedReference => (
            "A reference was used after another pointer had written to its memory.",
            ONE_RAW_POINTER,
        ),
        Kind::WriteThroughShared => (
            "Memory was written or freed through a pointer that came from a shared reference.",
            "Derive the pointer from a mutable reference or a raw borrow, or use an UnsafeCell.",
        ),
        Kind::WriteAfterFreeze => (
            "A mutable reference wrote, another pointer read, and the reference wrote again.",
            ONE_RAW_POINTER,
        ),
        Kind::WriteAfterConflict => (
            "A mutable argument wrote to memory that another pointer had read during the call.",
            PASS_A_RAW_POINTER,
        ),
        Kind::ProtectedAccess => (
            "Another pointer used the memory of a reference argument before the call returned.",
            PASS_A_RAW_POINTER,
        ),
        Kind::ProtectedFree => (
            "The memory of a reference argument was freed before the call returned.",
            "Pass a raw pointer to a function that may free what it points to.",
        ),
        Kind::NotExposed => (
            "A pointer that was cast from an integer had no valid, exposed pointer to stand for.",
            "Keep the pointer, and change its address with with_addr or map_addr.",
        ),
        Kind::DanglingPointer => (
            "Memory was used after it had been freed or reallocated, or had gone out of scope.",
            "Keep the owner alive until the pointer's last use, or take the pointer again.",
        ),
        Kind::OutOfBounds => (
            "A pointer reached outside the allocation that it was derived from.",
            "Check the length or the offset against the size of the allocation.",
        ),
        Kind::WriteToConstant => (
            "A literal, a constant or an immutable static was written.",
            "Write to a copy, or use a static that holds an atomic or a lock.",
        ),
        Kind::NullPointer => (
            "A null or placeholder pointer was used.",
            "Test the pointer before using it or making a reference from it.",
        ),
        Kind::NoProvenance => (
            "A pointer was made from a bare number, or was copied as one.",
            "Copy pointers as pointers or as MaybeUninit.",
        ),
        Kind::UninitialisedPlace => (
            "A place was read after a call had taken its value, or had failed to fill it.",
            "Write the place before reading it again.",
        ),
        Kind::InvalidFree => (
            "An address that no allocator had returned was freed.",
            "Free the very pointer that the allocator returned.",
        ),
        Kind::MismatchedFree => (
            "A block was freed with another allocator, size or alignment than it was made with.",
            "Hand the block back to the code that allocated it, with its own layout.",
        ),
        Kind::InvalidAllocation => (
            "Rust's allocator was asked for an invalid size or alignment.",
            "Build the request with Layout's checked constructors, and never ask for zero bytes.",
        ),
        Kind::Unreachable => (
            "Code that the compiler took to be unreachable was reached.",
            "Check the condition behind unreachable_unchecked, and the tags of enums.",
        ),
        Kind::Misaligned => (
            "An access or a reference lacked the alignment of its type.",
            "Use read_unaligned, write_unaligned or memcpy, or align the memory.",
        ),
        Kind::InvalidValue => (
            "Rust got a value that its type does not allow, such as a stray tag or a null reference.",
            "Take the value as an integer or a raw pointer, and convert it with a test.",
        ),
        Kind::BrokenPromise => (
            "An unsafe function was called without what it requires, or a copy overlapped its source.",
            "Test the condition first, or use the function's checked form.",
        ),
        Kind::MismatchedBinding => (
            "A call between Rust and C had other arguments, or another result, than the definition.",
            "Make the declaration agree with the definition.",
        ),
        Kind::UninitialisedRead => (
            "Rust read a value from memory that had never been written.",
            "Write or zero the memory first, or read it as MaybeUninit.",
        ),
        Kind::Leak => (
            "Nothing led to a heap block when the program ended.",
            "Free the block, or keep a pointer to it in a static.",
        ),
    }
}
