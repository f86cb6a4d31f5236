; PASSES: bsan,verify
target triple = "x86_64-unknown-linux-gnu"

; CHECK-LABEL: @straight(
; CHECK: call preserve_mostcc void @__bsan_fast_read(
define i8 @straight(ptr %p) {
  %v = load i8, ptr %p
  ret i8 %v
}

; CHECK-LABEL: @small_loop(
; CHECK-NOT: @__bsan_fast_read(
; CHECK: call preserve_mostcc void @__bsan_read_preserving(
define ptr @small_loop(ptr %start) {
entry:
  br label %turn
turn:
  %p = phi ptr [ %start, %entry ], [ %next, %turn ]
  %v = load i8, ptr %p
  %next = getelementptr i8, ptr %p, i64 1
  %found = icmp eq i8 %v, 0
  br i1 %found, label %done, label %turn
done:
  ret ptr %p
}
