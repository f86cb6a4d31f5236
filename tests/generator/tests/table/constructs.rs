//! The columns of the table. Each runs its `@` once, with the pointers `p` and `q` in scope.

pub const CONSTRUCTS: &[(&str, &str)] = &[
    ("branch", "if black_box(true) { @ }"),
    ("loop", "let mut left = black_box(3u8); while left > 0 { left -= 1; if left == 0 { @ } }"),
    ("match guard", "match black_box(1u8) { 0 => {} _ if { @ true } => {} _ => {} }"),
    ("closure", "let step = || { @ }; step();"),
    (
        "generic",
        "unsafe fn step<T>(p: *mut T, q: *mut T) { let (p, q) = (p as P, q as P); @ }
         step(p as *mut u8, q as *mut u8);",
    ),
    (
        "trait object",
        "struct Pointers(P, P);
         impl Step for Pointers { unsafe fn take(&self) { let Self(p, q) = *self; @ } }
         let pointers = Pointers(p, q);
         let step: &dyn Step = if black_box(true) { &pointers } else { &() };
         step.take();",
    ),
    ("inlined call", "#[inline(always)] unsafe fn step(p: P, q: P) { @ } step(p, q);"),
    ("call", "#[inline(never)] unsafe fn step(p: P, q: P) { @ } step(p, q);"),
    (
        "drop glue",
        "struct Guard(P, P);
         impl Drop for Guard { fn drop(&mut self) { let Self(p, q) = *self; unsafe { @ } } }
         { let _owner = (0u8, Some(Guard(p, q))); }",
    ),
    (
        "unwinding",
        "struct Guard(P, P);
         impl Drop for Guard { fn drop(&mut self) { let Self(p, q) = *self; unsafe { @ } } }
         unsafe fn panics(p: P, q: P) { let _guard = Guard(p, q); unwind() }
         catching(panics, p, q);",
    ),
    ("async", "block_on(pin!(async move { Pause(false).await; @ }));"),
    ("thread", "unsafe fn step(p: P, q: P) { @ } in_thread(step, p, q);"),
    ("C callback", "unsafe extern \"C\" fn step(p: P, q: P) { @ } call_back(step, p, q);"),
];

pub const C: &str = "\
void call_back(void (*function)(unsigned *, unsigned *), unsigned *p, unsigned *q) {
    function(p, q);
}
void take_one(unsigned *p) {}
void take_two(unsigned *p, unsigned *q) {}
unsigned as_letter(unsigned number) { return number; }
";
