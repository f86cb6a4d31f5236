//! What is particular to x86-64.

/// The aligned first word of each checked function that unknown code may call, so that a caller can
/// tell beforehand. It is an instruction that does nothing, and ends in the letters `bsan`.
pub const SIGNATURE: u64 = idle_instruction(0, u32::from_le_bytes(*b"bsan"));

/// An instruction of eight bytes that does nothing, whatever its tag and its payload are.
pub const fn idle_instruction(tag: u8, payload: u32) -> u64 {
    0x84_1f_0f | (tag as u64) << 24 | (payload as u64) << 32
}

pub const fn payload_of(instruction: u64) -> u32 {
    (instruction >> 32) as u32
}

/// The address of [`crate::THREAD_SYMBOL`] for the calling thread.
#[inline(always)]
pub(crate) fn thread_block() -> *const () {
    let block;
    // SAFETY: this is the initial-exec sequence for a symbol that the wrapper defines.
    unsafe {
        core::arch::asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + __bsan_thread@GOTTPOFF]",
            out(reg) block,
            options(pure, nomem, nostack),
        );
    }
    block
}
