//! The rows of the table. Their verdicts are model-labelled.

pub struct Rule {
    /// A part of the report's first line.
    pub title: &'static str,
    /// Sets the scene, and defines `p` and `q` for its `@`, where the step goes.
    pub scene: &'static str,
    pub faulty: &'static str,
    /// A step as like the faulty one as can be.
    pub legal: &'static str,
}

const fn rule(title: &'static str, scene: &'static str, steps: [&'static str; 2]) -> Rule {
    Rule { title, scene, faulty: steps[0], legal: steps[1] }
}

// `q` is the pointer that may not be used, and `p` the one that may.
const READ: [&str; 2] = ["let _value = *q;", "let _value = *p;"];
const WRITE: [&str; 2] = ["*q = 7;", "*p = 7;"];
const BORROW: [&str; 2] = ["let _view = &*q;", "let _view = &*p;"];
const OFFSET: [&str; 2] = ["let _next = q.add(1);", "let _next = p.add(1);"];
const FREE: [&str; 2] = ["dealloc(q.cast(), TWO_WORDS);", "dealloc(p.cast(), TWO_WORDS);"];

const STALE_MUTABLE: &str = "let mut x = 1u32; let p = &raw mut x; let q = &mut *p as P; *p = 2; @";
const FREED: &str = "let (p, q) = (block(), block()); release(q); @";
const AT_THE_END: &str =
    "let mut x = [1u32, 2]; let p = (&raw mut x as P).add(1); let q = p.add(1); @";
const AT_AN_ODD_ADDRESS: &str = "let p = block(); let q = p.byte_add(1); @";
const ONE_AND_TWO: &str = "let p = block(); let q = p.add(1); @";

pub const RULES: &[Rule] = &[
    rule("read through an invalidated mutable reference", STALE_MUTABLE, READ),
    rule("write through an invalidated mutable reference", STALE_MUTABLE, WRITE),
    rule("reborrow through an invalidated mutable reference", STALE_MUTABLE, BORROW),
    rule(
        "read through an invalidated shared reference",
        "let p = block(); let q = &*p as *const u32 as P; *p = 2; @",
        READ,
    ),
    rule(
        "write through a pointer derived from a shared reference",
        "let x = Mixed(1, Cell::new(2)); let q = &x as *const Mixed as P; let p = q.add(1); @",
        WRITE,
    ),
    rule(
        "deallocation through a pointer derived from a shared reference",
        "let p = block(); let q = &*p as *const u32 as P; @",
        FREE,
    ),
    rule(
        "write through a mutable reference that has become read-only",
        "let mut x = 1u32; let p = &raw mut x; let q = &mut *p as P; *q = 2; let _seen = *p; @",
        WRITE,
    ),
    rule(
        "write through an argument whose memory another pointer has read",
        "unsafe fn hold(held: &mut [u32; 2], other: P) {
             let _seen = *other; let q = &raw mut *held as P; let p = q.add(1); @
         }
         let all = block(); hold(&mut *all.cast(), all);",
        WRITE,
    ),
    rule(
        "write to memory that a running call holds through a shared reference argument",
        "unsafe fn hold(_held: &u32, q: P) { let p = q.add(1); @ }
         let mut x = [1u32, 2]; let all = &raw mut x as P; hold(&*all, all);",
        WRITE,
    ),
    rule(
        "write to memory that a running call holds through a mutable reference argument",
        "#[inline(always)] unsafe fn hold(held: &mut u32, q: P) { let p = &raw mut *held; @ }
         let mut x = 1u32; let all = &raw mut x; hold(&mut *all, all);",
        WRITE,
    ),
    rule(
        "read of memory that a running call holds through a mutable reference argument",
        "#[inline(never)] unsafe fn hold(held: &mut u32, q: P) { *held = 2; let p = &raw mut *held; @ }
         let all = block(); hold(&mut *all, all);",
        READ,
    ),
    rule(
        "write to memory that a running call holds through a `Box` argument",
        "unsafe fn hold(mut held: Box<[u32; 2]>, q: P) { let p = &raw mut *held as P; @ }
         let all = block(); hold(Box::from_raw(all.cast()), all);",
        WRITE,
    ),
    rule(
        "write to memory that a running call holds through a moved argument",
        "unsafe fn hold(mut held: Large, q: P) { let p = &raw mut held as P; @ }
         moving_caller!(hold); call();",
        WRITE,
    ),
    rule(
        "deallocation of memory that an argument of a running call refers to",
        "unsafe fn hold(held: &mut u32, cell: &Cell<u32>) {
             let (p, q) = (cell as *const _ as P, &raw mut *held); @
         }
         hold(&mut *block(), &*block().cast());",
        FREE,
    ),
    rule(
        "which no exposed pointer allows",
        "let p = &mut *block() as P as usize as P; let q = &*block() as *const u32 as usize as P; @",
        WRITE,
    ),
    rule(
        "read through a pointer that has no provenance",
        "let p = block(); let q: P = ptr::without_provenance_mut(p.addr()); @",
        READ,
    ),
    rule("use after free: read", FREED, READ),
    rule("use after free: write", FREED, WRITE),
    rule("use after free: reference", FREED, BORROW),
    rule("double free", FREED, FREE),
    rule(
        "use after scope: read",
        "let mut x = 1u32; let p = &raw mut x; let q = { let mut y = 2u32; &raw mut y }; @",
        READ,
    ),
    rule("whose thread has ended", "let (p, q) = (block(), thread_local_of_ended_thread()); @", READ),
    rule("out-of-bounds read", AT_THE_END, READ),
    rule("out-of-bounds write", "let p = block(); let q = p.wrapping_sub(1); @", WRITE),
    rule("out-of-bounds reference", AT_THE_END, BORROW),
    rule("out-of-bounds pointer arithmetic", AT_THE_END, OFFSET),
    // rustc's own check of a debug build would catch the address zero.
    rule("through a null", "let p = block(); let q = (0 as P).wrapping_add(1); @", READ),
    rule(
        "write to read-only memory",
        "static FIXED: u32 = 1; static mut LOOSE: u32 = 1;
         let (p, q) = (&raw mut LOOSE, &raw const FIXED as P); @",
        WRITE,
    ),
    rule("is freed with Rust's global allocator", "let (p, q) = (block(), malloc(8)); @", FREE),
    rule("is freed as one of", "let (p, q) = (block(), alloc(WORD) as P); @", FREE),
    rule("not the start of its heap block", "let p = block(); let q = p.add(1); @", FREE),
    rule("not on the heap", "let mut x = [1u32, 2]; let (p, q) = (block(), &raw mut x as P); @", FREE),
    rule(
        "allocation of zero bytes",
        "let (p, q) = (0 as P, 0 as P); @",
        ["alloc(Layout::new::<()>());", "alloc(Layout::new::<u8>());"],
    ),
    rule("misaligned", AT_AN_ODD_ADDRESS, READ),
    rule("misaligned", AT_AN_ODD_ADDRESS, WRITE),
    rule("misaligned", AT_AN_ODD_ADDRESS, BORROW),
    rule(
        "invalid value: 2",
        ONE_AND_TWO,
        ["let _flag = *(q as *const bool);", "let _flag = *(p as *const bool);"],
    ),
    rule(
        "is no `char`",
        "let p = block(); let q = p.add(1); *q = 0xd800; @",
        ["let _letter = as_letter(*q);", "let _letter = as_letter(*p);"],
    ),
    rule(
        "broken promise",
        ONE_AND_TWO,
        ["std::hint::assert_unchecked(*q == 1);", "std::hint::assert_unchecked(*p == 1);"],
    ),
    rule(
        "broken promise",
        ONE_AND_TWO,
        ["let _rest = (*p).unchecked_sub(*q);", "let _rest = (*q).unchecked_sub(*p);"],
    ),
    rule(
        "broken promise",
        ONE_AND_TWO,
        [
            "ptr::copy_nonoverlapping(p as *const u8, q.cast::<u8>().sub(1), 4);",
            "ptr::copy_nonoverlapping(p as *const u8, q.cast::<u8>(), 4);",
        ],
    ),
    rule(
        "not into one live allocation",
        "let (p, q) = (block(), block()); @",
        ["let _gap = q.offset_from(p);", "let _gap = p.add(2).offset_from(p);"],
    ),
    rule("mismatched binding", ONE_AND_TWO, ["take_two(q);", "take_one(p);"]),
    rule(
        "bytes 4 to 7 of the heap block were never written",
        "let p = alloc(TWO_WORDS) as P; *p = 1; let q = p.add(1); @",
        READ,
    ),
    rule(
        "read of uninitialised memory",
        "let mut x = std::mem::MaybeUninit::<[u32; 2]>::uninit();
         let p = x.as_mut_ptr() as P; *p = 1; let q = p.add(1); @",
        READ,
    ),
    // A known miss: without the write, an arm would be nothing but unreachable.
    rule(
        "unreachable code was reached",
        "let p = block(); let q = p; @",
        ["*p = 7; match *(q as *const Infallible) {}", "*p = 7; match *(q as *const ()) { () => {} }"],
    ),
];
