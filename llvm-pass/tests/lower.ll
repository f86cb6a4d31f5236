; PASSES: bsan-mark,bsan-lower,verify
target triple = "x86_64-unknown-linux-gnu"

declare void @external(ptr)
declare i64 @strlen(ptr)

; CHECK-LABEL: @moves_pointer(
; CHECK: %v = load ptr, ptr %from
; CHECK: [[WORD:%.*]] = call i64 @bsan.fast.load(
; CHECK: @bsan.fast.store(i64 {{.*}}, i64 [[WORD]], i64 %
define void @moves_pointer(ptr %from, ptr %to) {
  %v = load ptr, ptr %from
  store ptr %v, ptr %to
  ret void
}

; CHECK-LABEL: @moves_maybe_uninit(
; CHECK: @bsan.fast.load(
; CHECK: @bsan.fast.store(
define void @moves_maybe_uninit(ptr %from, ptr %to) {
  %v = load i64, ptr %from
  store i64 %v, ptr %to
  ret void
}

; CHECK-LABEL: @moves_integer(
; CHECK-NOT: @bsan.fast.load(
; CHECK: @bsan.fast.strip(
define void @moves_integer(ptr %from, ptr %to) {
  %v = load i64, ptr %from, !noundef !{}
  store i64 %v, ptr %to
  ret void
}

; CHECK-LABEL: @swaps_atomically(
; CHECK: [[TOKEN:%.*]] = call i64 @__bsan_atomic_lock(
; CHECK-NEXT: atomicrmw xchg
; CHECK: @bsan.fast.load(
; CHECK: @bsan.fast.store(
; CHECK: @__bsan_atomic_unlock(i64 [[TOKEN]])
define ptr @swaps_atomically(ptr %place, ptr %new) {
  %old = atomicrmw xchg ptr %place, ptr %new seq_cst
  ret ptr %old
}

; CHECK-LABEL: @lends_slot(
; CHECK: @__bsan_slot_begin(
; CHECK: store volatile ptr @external
; CHECK: call void @external(
; CHECK: @bsan.fast.forget_unless(
; CHECK: @__bsan_slot_end(
; CHECK: @bsan.fast.clear_at(
define void @lends_slot() {
  %x = alloca [16 x i8], align 8
  call void @external(ptr %x)
  ret void
}

; CHECK-LABEL: @calls_libc(
; CHECK: call i64 @__bsan_libc_strlen(ptr %text)
define i64 @calls_libc(ptr %text) {
  %length = call i64 @strlen(ptr %text)
  ret i64 %length
}

!llvm.ident = !{!0}
!0 = !{!"rustc version 1.99.1"}

declare void @llvm.lifetime.start.p0(ptr)

; The slots' words are not known yet where the choice is made.
; CHECK-LABEL: @chooses_before_the_start(
; CHECK: @bsan.fast.read(i64 {{.*}}, i64 1, i64 0,
define i8 @chooses_before_the_start(i1 %first) {
  %one = alloca i8
  %other = alloca i8
  %chosen = select i1 %first, ptr %one, ptr %other
  call void @llvm.lifetime.start.p0(ptr %one)
  call void @llvm.lifetime.start.p0(ptr %other)
  %value = load i8, ptr %chosen
  ret i8 %value
}
