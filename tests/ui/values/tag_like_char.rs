//! In the IR, this tag has the range of a `char`.

#[expect(dead_code)]
#[repr(u32)]
enum Token {
    First(u32) = 0,
    Surrogate(u32) = 0xd800,
    Last = 0x10_ffff,
}

fn main() {
    assert!(matches!(std::hint::black_box(&Token::Surrogate(1)), Token::Surrogate(_)));
}
