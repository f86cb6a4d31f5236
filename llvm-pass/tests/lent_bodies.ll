; PASSES: bsan,verify
; A header may lend a body for inlining, and the linker may replace a weak one. A call that stays
; may then reach unchecked code.
target triple = "x86_64-unknown-linux-gnu"

define available_externally void @assign(ptr %place, ptr %value) noinline {
  store ptr %value, ptr %place
  ret void
}

define available_externally i32 @atoi(ptr %text) noinline {
  ret i32 0
}

; CHECK-LABEL: define i32 @caller(
; CHECK: call void @assign(
; CHECK: @__bsan_fast_forget_unless(
; CHECK: call i32 @__bsan_libc_atoi(
define i32 @caller(ptr %place, ptr %value) {
  call void @assign(ptr %place, ptr %value)
  %number = call i32 @atoi(ptr %value)
  ret i32 %number
}

define weak void @hook(ptr %place) noinline {
  ret void
}

; CHECK-LABEL: define void @calls_weak(
; CHECK: call void @hook(
; CHECK: @__bsan_fast_forget_unless(
define void @calls_weak(ptr %place) {
  call void @hook(ptr %place)
  ret void
}
