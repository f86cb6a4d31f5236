; PASSES: bsan-mark,bsan-lower,verify
target triple = "x86_64-unknown-linux-gnu"

declare i32 @sleep(i32)

; The slots count only if they name this function, and only once.
; CHECK-LABEL: @receives(
; CHECK: [[WORD:%.*]] = load volatile i64
; CHECK: [[NAME:%.*]] = load volatile i64, ptr [[PLACE:[^,]*]],
; CHECK: [[IS_OURS:%.*]] = icmp eq i64 [[NAME]], ptrtoint (ptr @receives to i64)
; CHECK: [[BELIEVED:%.*]] = select i1 [[IS_OURS]], i64 [[WORD]], i64 0
; CHECK: store volatile i64 0,
; CHECK: @bsan.fast.read({{.*}}[[BELIEVED]]
define i8 @receives(ptr %p) {
  %v = load i8, ptr %p
  ret i8 %v
}

; The collector can read a waiting thread's stack, but not its registers.
; CHECK-LABEL: @waits(
; CHECK: asm sideeffect "", "~{rbx},~{r12},~{r13},~{r14},~{r15}"
; CHECK: @sleep(
define void @waits() {
  %left = call i32 @sleep(i32 1)
  ret void
}

; A failed exchange leaves the old word.
; CHECK-LABEL: @exchanges(
; CHECK: cmpxchg
; CHECK: [[FOUND:%.*]] = call i64 @bsan.fast.load(
; CHECK: [[OLD:%.*]] = select i1 {{.*}}, i64 0, i64 [[FOUND]]
; CHECK: [[KEPT:%.*]] = select i1 {{.*}}, i64 [[OLD]]{{$}}
; CHECK: @bsan.fast.store(i64 {{.*}}, i64 [[KEPT]], i64 %
define void @exchanges(ptr %place, ptr %expected, ptr %new) {
  %outcome = cmpxchg ptr %place, ptr %expected, ptr %new seq_cst seq_cst
  ret void
}

declare ptr @makes()

; CHECK-LABEL: @uses_result(
; CHECK: @makes()
; CHECK: [[BELIEVED:%.*]] = select i1 {{.*}}, i64 0
; CHECK: @bsan.fast.read({{.*}}[[BELIEVED]]
define i8 @uses_result() {
  %p = call ptr @makes()
  %v = load i8, ptr %p
  ret i8 %v
}

; CHECK-LABEL: @copies(
; CHECK: @llvm.memcpy
; CHECK: @__bsan_copy(
define void @copies(ptr %to, ptr %from, i64 %n) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %n, i1 false)
  ret void
}

declare void @unknown(ptr)

; Unchecked code may call back or never return, so the runtime is told first.
; CHECK-LABEL: @calls_unknown(ptr %p) {{.*}} prologue {{.*}}i64
; CHECK: [[IS_CHECKED:%.*]] = call i1 @bsan.fast.is_checked(i64 ptrtoint (ptr @unknown to i64))
; CHECK: @bsan.fast.forget_unless(i1 [[IS_CHECKED]],
; CHECK: call void @unknown(
; CHECK: @bsan.fast.forget_unless(i1 [[IS_CHECKED]],
define void @calls_unknown(ptr %p) {
  call void @unknown(ptr %p)
  ret void
}
