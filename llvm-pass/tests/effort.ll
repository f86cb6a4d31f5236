; PASSES: bsan-mark,function(bsan-split-edges),bsan-lower,bsan-effort,bsan-expand,verify
target triple = "x86_64-unknown-linux-gnu"

declare void @use(ptr)

; The first and the second slot share a place, but the third lives beside both.
; CHECK: Function Attrs: {{.*}}optnone
; CHECK-NEXT: @straight(
; CHECK-DAG: [[SHARED:%.*]] = alloca [64 x i8], align 16
; CHECK-DAG: %third = alloca [8 x i8]
; CHECK: call void @__bsan_fast_forget_unless_plain(
; CHECK: call void @use(ptr [[SHARED]])
; CHECK: call void @use(ptr [[SHARED]])
; CHECK: call void @use(ptr %third)
define void @straight() {
  %first = alloca [64 x i8], align 8
  %second = alloca [32 x i8], align 16
  %third = alloca [8 x i8], align 8
  call void @llvm.lifetime.start.p0(ptr %third)
  call void @llvm.lifetime.start.p0(ptr %first)
  call void @use(ptr %first)
  call void @llvm.lifetime.end.p0(ptr %first)
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @use(ptr %second)
  call void @llvm.lifetime.end.p0(ptr %second)
  call void @use(ptr %third)
  call void @llvm.lifetime.end.p0(ptr %third)
  ret void
}

; The later slot is still live when the next turn starts the earlier one.
; CHECK: Function Attrs: {{.*}}optnone
; CHECK-NEXT: @outlives_a_turn(
; CHECK-DAG: %early = alloca
; CHECK-DAG: %late = alloca
define void @outlives_a_turn(i1 %again, ptr %p) {
entry:
  %early = alloca i8
  %late = alloca i8
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  br label %turn
turn:
  call void @llvm.lifetime.start.p0(ptr %early)
  call void @llvm.lifetime.end.p0(ptr %early)
  call void @llvm.lifetime.start.p0(ptr %late)
  br i1 %again, label %turn, label %done
done:
  ret void
}
