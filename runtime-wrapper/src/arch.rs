//! What is particular to x86-64 and its calling convention. The macros define functions in assembly.

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")))]
compile_error!("bsan's runtime supports only x86-64 Linux with glibc");

pub const PAGE: usize = 4096;
/// No range that reaches beyond this can be mapped.
pub const USER_SPACE_END: usize = 1 << 47;
pub const WORD: usize = size_of::<usize>();

/// Needs nothing of libc, and leaves `errno` alone. A failure is returned as its negated code.
///
/// # Safety
/// As for that system call.
#[inline(always)]
pub unsafe fn system_call(number: i64, arguments: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller's promise, and this is the kernel's convention.
    unsafe {
        core::arch::asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") arguments[0], in("rsi") arguments[1], in("rdx") arguments[2],
            in("r10") arguments[3], in("r8") arguments[4], in("r9") arguments[5],
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

pub const INTEGER_REGISTERS_END: u32 = 6 * 8;
const VECTOR_REGISTERS_END: u32 = INTEGER_REGISTERS_END + 8 * 16;

/// The System V `va_list`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VaList {
    integer_offset: u32,
    vector_offset: u32,
    pub overflow_area: usize,
    pub register_area: usize,
}

impl VaList {
    pub fn has_integer_register(&self) -> bool {
        self.integer_offset < INTEGER_REGISTERS_END
    }

    /// Steps over an integer or a pointer, and returns its address.
    pub fn next_integer(&mut self) -> usize {
        if self.has_integer_register() {
            self.integer_offset += WORD as u32;
            self.register_area + self.integer_offset as usize - WORD
        } else {
            self.overflow_area += WORD;
            self.overflow_area - WORD
        }
    }

    pub fn skip_double(&mut self) {
        if self.vector_offset < VECTOR_REGISTERS_END {
            self.vector_offset += 16;
        } else {
            self.overflow_area += WORD;
        }
    }

    pub fn skip_long_double(&mut self) {
        self.overflow_area = self.overflow_area.next_multiple_of(16) + 16;
    }
}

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

/// The weak default of an entry point of the core, and the stub that spares the registers.
macro_rules! stubs {
    (wrapper $name:ident) => {};
    (core $name:ident) => {
        $crate::arch::assembly_function!(".weak", stringify!($name), ["xor eax, eax", "xor edx, edx", "ret"]);
    };
    (core $name:ident echoing) => {
        $crate::arch::assembly_function!(".weak", stringify!($name), ["mov rax, rdi", "ret"]);
    };
    ($side:ident $name:ident preserving) => {
        stubs!($side $name);
        $crate::arch::assembly_function!(".globl", concat!(stringify!($name), "_preserving"), [
            ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            concat!("call qword ptr [rip + ", stringify!($name), "@GOTPCREL]"),
            // `r11` is only there to align the stack.
            ".irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "ret",
        ]);
    };
}
pub(crate) use stubs;

/// Exports a function under its own name, weakly, and as one that is checked.
#[cfg(not(test))]
macro_rules! signed_jump {
    ($name:ident) => {
        $crate::arch::assembly_function!(
            ".weak", stringify!($name), [".quad {}", "jmp {}"], const bsan_abi::SIGNATURE, sym $name
        );
    };
}
#[cfg(not(test))]
pub(crate) use signed_jump;

/// Defines a function that calls `$hook`, and then goes on to the address that it returns as if the
/// caller had gone there directly. That suits a function that is variadic or returns twice.
macro_rules! forwarder {
    ($name:literal, $hook:path) => {
        #[cfg(not(test))]
        $crate::arch::assembly_function!(".weak", $name, [
            ".quad {signature}",
            ".irp register, r15, r14, r13, r12, rbp, rbx, rax, r9, r8, rcx, rdx, rsi, rdi",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "mov rdi, rsp",
            "call {hook}",
            "mov r11, rax",
            ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax, rbx, rbp, r12, r13, r14, r15",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "jmp r11",
        ], signature = const bsan_abi::SIGNATURE, hook = sym $hook);
    };
}
pub(crate) use forwarder;

/// What a [`forwarder`] gives its hook: the integer arguments, and then its caller's other registers.
pub type Registers = [usize; 13];

/// Exports an interceptor that starts a [`VaList`], and gives it to `$name` with its own address.
macro_rules! variadic_entry {
    ($name:ident) => {
        $crate::arch::assembly_function!(".globl", concat!("__bsan_libc_", stringify!($name)), [
            // The register save area is at 0, the list at 176 and the stack arguments at 208.
            "sub rsp, 200",
            ".cfi_adjust_cfa_offset 200",
            "mov [rsp], rdi",
            "mov [rsp + 8], rsi",
            "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx",
            "mov [rsp + 32], r8",
            "mov [rsp + 40], r9",
            ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
            "movaps [rsp + 48 + 16 * \\number], xmm\\number",
            ".endr",
            "lea rdi, [rsp + 176]",
            "mov dword ptr [rdi], 0",
            "mov dword ptr [rdi + 4], 48",
            "lea rax, [rsp + 208]",
            "mov [rdi + 8], rax",
            "mov [rdi + 16], rsp",
            concat!("mov rsi, [rip + __bsan_libc_", stringify!($name), "@GOTPCREL]"),
            "call {}",
            "add rsp, 200",
            ".cfi_adjust_cfa_offset -200",
            "ret",
        ], sym $name);
    };
}
pub(crate) use variadic_entry;

pub const STUB_SIZE: usize = 10;

/// Defines a row of stubs, each of which goes on to `$target` with its number as the fourth argument.
macro_rules! numbered_stubs {
    ($name:ident, $count:expr, $target:path) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                ".set .Lbsan_signal_stub, 0",
                ".rept {count}",
                // `mov ecx, index` and `jmp`, spelled out so that their size is fixed.
                ".byte 0xb9",
                ".long .Lbsan_signal_stub",
                ".byte 0xe9",
                ".long {deliver} - . - 4",
                ".set .Lbsan_signal_stub, .Lbsan_signal_stub + 1",
                ".endr",
                ".cfi_endproc",
                count = const $count,
                deliver = sym $target,
            )
        }
    };
}
pub(crate) use numbered_stubs;

/// Defines a function that calls its fourth argument, in a frame whose personality routine sees an
/// exception pass.
macro_rules! guarded_call {
    ($name:ident, $callee:ty, $personality:path) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name(_: usize, _: usize, _: usize, _: $callee) -> usize {
            core::arch::naked_asm!(
                ".cfi_startproc",
                // The routine's address is encoded as four bytes, relative to the table.
                ".cfi_personality 0x1b, {personality}",
                "push rax",
                ".cfi_adjust_cfa_offset 8",
                "call rcx",
                "pop rcx",
                ".cfi_adjust_cfa_offset -8",
                "ret",
                ".cfi_endproc",
                personality = sym $personality,
            )
        }
    };
}
pub(crate) use guarded_call;
