//! Symbols that Rust cannot define: weak ones, and those with another calling convention.
//!
//! Being assembly, they are also opaque to link-time optimisation, which would otherwise bind the
//! wrapper's calls of the core to the defaults.

/// Defines a function in assembly, with call frame information.
macro_rules! assembly_function {
    ($binding:literal, $name:expr, [$($line:expr),* $(,)?] $($operands:tt)*) => {
        core::arch::global_asm!(
            concat!(".pushsection .text.", $name, ", \"ax\", @progbits"),
            ".balign 16",
            concat!($binding, " ", $name),
            concat!(".type ", $name, ", @function"),
            concat!($name, ":"),
            ".cfi_startproc",
            $($line,)*
            ".cfi_endproc",
            concat!(".size ", $name, ", . - ", $name),
            ".popsection"
            $($operands)*
        );
    };
}
pub(crate) use assembly_function;

macro_rules! defaults {
    ($($name:literal)*) => {
        $(assembly_function!(".weak", $name, ["xor eax, eax", "xor edx, edx", "ret"]);)*
    };
}

defaults! {
    "__bsan_start" "__bsan_module_loaded" "__bsan_thread_end" "__bsan_before_fork" "__bsan_after_fork"
    "__bsan_interrupted" "__bsan_goes_unchecked"
    "__bsan_read" "__bsan_write" "__bsan_offset" "__bsan_fault"
    "__bsan_retag" "__bsan_wake" "__bsan_leave" "__bsan_caught"
    "__bsan_slot_begin" "__bsan_slot_end" "__bsan_global"
    "__bsan_heap_request" "__bsan_heap_begin" "__bsan_heap_end" "__bsan_heap_check"
    "__bsan_heap_retire"
    "__bsan_unloading" "__bsan_unmapped" "__bsan_stack_made" "__bsan_stack_left"
    "__bsan_expose" "__bsan_cast_back" "__bsan_escape" "__bsan_given_to" "__bsan_publish"
    "__bsan_declare_block" "__bsan_declare_borrow" "__bsan_declare_end" "__bsan_declare_reset"
    "__bsan_declare_vacant"
    "__bsan_find_outer" "__bsan_show_tree" "__bsan_on_report" "__bsan_print_backtrace"
}

assembly_function!(".weak", "__bsan_quarantine", ["mov rax, rdi", "ret"]);

macro_rules! preserving {
    ($($name:literal)*) => {
        $(assembly_function!(".globl", concat!($name, "_preserving"), [
            ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            concat!("call qword ptr [rip + ", $name, "@GOTPCREL]"),
            // `r11` is only there to align the stack.
            ".irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "ret",
        ]);)*
    };
}

preserving! {
    "__bsan_read" "__bsan_write" "__bsan_offset" "__bsan_stored" "__bsan_wake" "__bsan_leave"
    "__bsan_expose" "__bsan_clear"
}
