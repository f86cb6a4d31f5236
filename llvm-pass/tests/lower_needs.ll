; PASSES: bsan-mark,bsan-lower,verify
target triple = "x86_64-unknown-linux-gnu"

; Of its two slots, only the second is read.
define internal i8 @reads_second(ptr %first, ptr %second) {
  %v = load i8, ptr %second
  ret i8 %v
}

; CHECK-LABEL: @writes_one_slot(
; CHECK: store volatile ptr @reads_second,
; CHECK: [[SLOT:%.*]] = getelementptr i8, ptr {{.*}}, i64 80
; CHECK-NEXT: store volatile i64 {{.*}}, ptr [[SLOT]]
; CHECK-NEXT: call i8 @reads_second(
define i8 @writes_one_slot(ptr %p) {
  %v = call i8 @reads_second(ptr %p, ptr %p)
  ret i8 %v
}

define internal void @reads_nothing(ptr %p) {
  ret void
}

; CHECK-LABEL: @writes_nothing(
; CHECK-NOT: store volatile
; CHECK: ret void
define void @writes_nothing(ptr %p) {
  call void @reads_nothing(ptr %p)
  ret void
}

; The linker may choose another definition, which reads what this one does not.
define linkonce_odr void @replaceable(ptr %p) {
  ret void
}

; CHECK-LABEL: @writes_for_any_definition(
; CHECK: store volatile ptr @replaceable,
; CHECK: store volatile i64 %
; CHECK: call void @replaceable(
define void @writes_for_any_definition(ptr %p) {
  call void @replaceable(ptr %p)
  ret void
}

declare void @use(ptr)
declare void @stop() noreturn

; A slot's shadow is cleared only on the way to a return.
; CHECK-LABEL: @clears(
; CHECK: stops:
; CHECK-NOT: @bsan.fast.clear_at(
; CHECK: returns:
; CHECK: @bsan.fast.clear_at(
define void @clears(i1 %fails) {
  %slot = alloca [16 x i8], align 8
  call void @llvm.lifetime.start.p0(ptr %slot)
  call void @use(ptr %slot)
  br i1 %fails, label %stops, label %returns
stops:
  call void @llvm.lifetime.end.p0(ptr %slot)
  call void @stop()
  unreachable
returns:
  call void @llvm.lifetime.end.p0(ptr %slot)
  ret void
}
