; PASSES: bsan-mark,verify
target triple = "x86_64-unknown-linux-gnu"

declare ptr @__rust_retag_reg(ptr, i64, i8, ptr, ptr)
declare void @__rust_retag_mem(ptr, i64, i8, ptr, ptr)
declare void @may_unwind()
declare i32 @personality(...)

@ranges = private constant [16 x i8] c"\00\00\00\00\00\00\00\00\05\00\00\00\00\00\00\00"

; A pointee that is not proved sized may have cells after its last range: here, everywhere.
; CHECK-LABEL: @maybe_unsized(
; CHECK: @bsan.retag(ptr %p, i64 8, i64 0, ptr null, i64 0)
define ptr @maybe_unsized(ptr %p) {
  %r = call ptr @__rust_retag_reg(ptr %p, i64 8, i8 0, ptr @ranges, ptr null)
  ret ptr %r
}

; CHECK-LABEL: @whole_variable(
; CHECK: @bsan.retag(ptr %x, i64 8, i64 0, ptr @bsan.cells, i64 0)
define void @whole_variable() {
  %x = alloca [8 x i8]
  %r = call ptr @__rust_retag_reg(ptr %x, i64 8, i8 0, ptr @ranges, ptr null)
  ret void
}

; CHECK-LABEL: define i32 @assumptions(ptr %p)
; CHECK: %q = getelementptr i8, ptr %p, i64 4
; CHECK-NEXT: @bsan.read(ptr %q, i64 4)
; CHECK-NEXT: @bsan.aligned(ptr %q
; CHECK-NEXT: load i32, ptr %q
define i32 @assumptions(ptr noalias readonly dereferenceable(8) %p) {
  %q = getelementptr inbounds i8, ptr %p, i64 4
  %v = load i32, ptr %q
  ret i32 %v
}

; CHECK-LABEL: @arithmetic(
; CHECK: @bsan.offset(ptr %p, ptr %checked)
; CHECK-NOT: @bsan.offset
define ptr @arithmetic(ptr %p, i64 %n) {
  %checked = getelementptr inbounds i8, ptr %p, i64 %n
  %wrapping = getelementptr i8, ptr %checked, i64 %n
  ret ptr %wrapping
}

; The protector ends on return and on unwinding, and the landing pad ends those of callees.
; CHECK-LABEL: @protects(
; CHECK: [[SCOPE:%.*]] = call i64 @bsan.enter()
; CHECK: @bsan.retag(ptr %p, i64 4, i64 11, ptr null, i64 [[SCOPE]])
; CHECK: done:
; CHECK-NEXT: @bsan.leave(i64 [[SCOPE]])
; CHECK: landingpad
; CHECK: @bsan.caught(i64 [[SCOPE]])
; CHECK-NEXT: @bsan.leave(i64 [[SCOPE]])
; CHECK-NEXT: resume
define void @protects(ptr %p) personality ptr @personality {
  %r = call ptr @__rust_retag_reg(ptr %p, i64 4, i8 11, ptr null, ptr null)
  invoke void @may_unwind() to label %done unwind label %cleanup
done:
  ret void
cleanup:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}

; Later loads must see the new tag, and the caller's memory may be read-only.
; CHECK-LABEL: @retags_argument_in_memory(
; CHECK: [[COPY:%.*]] = alloca [24 x i8]
; CHECK: @llvm.memcpy{{.*}}[[COPY]], ptr align 8 %argument, i64 24
; CHECK: [[NEW:%.*]] = call ptr @bsan.retag(
; CHECK-NEXT: store ptr [[NEW]], ptr [[COPY]]
define void @retags_argument_in_memory(ptr readonly dead_on_return align 8 dereferenceable(24) %argument) {
  call void @__rust_retag_mem(ptr %argument, i64 4, i8 11, ptr null, ptr null)
  ret void
}

; CHECK-LABEL: @niche_test(
; CHECK-NOT: @bsan.expose
define i64 @niche_test(ptr %p) {
  %address = ptrtoint ptr %p to i64
  %is_none = icmp eq i64 %address, 0
  %variant = select i1 %is_none, i64 0, i64 1
  ret i64 %variant
}

; CHECK-LABEL: @test_in_the_source(
; CHECK: @bsan.expose(ptr %p)
define i1 @test_in_the_source(ptr %p) {
  %address = ptrtoint ptr %p to i64
  %is_null = icmp eq i64 %address, 0
  ret i1 %is_null
}

; CHECK-LABEL: @round_trip(
; CHECK: @bsan.expose(ptr %p)
; CHECK: @bsan.assign(ptr %q, i64 32)
define ptr @round_trip(ptr %p) {
  %address = ptrtoint ptr %p to i64
  %q = inttoptr i64 %address to ptr
  ret ptr %q
}

; CHECK-LABEL: @exchange(
; CHECK: @bsan.read(ptr %p, i64 4)
; CHECK: [[SIZE:%.*]] = select i1 {{.*}}, i64 4, i64 0
; CHECK-NEXT: @bsan.expect(i64 1, i64 0)
; CHECK-NEXT: @bsan.write(ptr %p, i64 [[SIZE]]), !bsan.conditional
; CHECK-NEXT: @bsan.aligned(
; CHECK-NEXT: cmpxchg
define void @exchange(ptr %p) {
  %outcome = cmpxchg ptr %p, i32 1, i32 2 monotonic monotonic
  ret void
}

; CHECK-LABEL: @said_to_be_unreachable(
; CHECK: @bsan.unreachable()
define void @said_to_be_unreachable() {
  call void @may_unwind()
  unreachable
}

!llvm.ident = !{!0}
!0 = !{!"rustc version 1.99.1"}
