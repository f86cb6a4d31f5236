; PASSES: bsan-defer
; Flags: 8 is a shared reference, 10 a mutable one, and 1 more is protected.
target triple = "x86_64-unknown-linux-gnu"
declare ptr @bsan.retag(ptr, i64, i64, ptr, i64) nounwind
declare void @bsan.read(ptr, i64) nounwind
declare void @bsan.write(ptr, i64) nounwind
declare i64 @bsan.enter() nounwind
declare void @bsan.leave(i64) nounwind
declare void @opaque()
declare void @_RNvCs1_7___rustc14___rust_dealloc(ptr, i64, i64)
@kept = global ptr null

; CHECK-LABEL: @guards_each_allocation_once(
; CHECK: @bsan.reborrow(ptr %p, i64 4)
; CHECK-NEXT: [[R:%.*]] = call ptr @bsan.defer(ptr %p,
; CHECK-NEXT: @bsan.read(ptr %other
; CHECK-NEXT: @bsan.guard(ptr [[R]], ptr %other)
; CHECK-NEXT: @bsan.write(ptr %other
; CHECK-NEXT: @bsan.write(ptr %other
define void @guards_each_allocation_once(ptr %p, ptr %other) {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 9, ptr null, i64 %scope)
  call void @bsan.read(ptr %other, i64 4)
  call void @bsan.write(ptr %other, i64 4)
  call void @bsan.write(ptr %other, i64 8)
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @notes_writes_that_a_waking_may_follow(
; CHECK: [[R:%.*]] = call ptr @bsan.defer(
; CHECK-NEXT: @bsan.wrote(ptr [[R]], i64 0, ptr [[R]], i64 4)
; CHECK-NEXT: @bsan.write(ptr [[R]], i64 4)
; CHECK-NEXT: @bsan.guard(ptr [[R]], ptr %other)
; CHECK-NEXT: @bsan.read(ptr %other
; CHECK-NEXT: @bsan.write(ptr [[R]], i64 8)
define void @notes_writes_that_a_waking_may_follow(ptr %p, ptr %other) {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 8, i64 11, ptr null, i64 %scope)
  call void @bsan.write(ptr %r, i64 4)
  call void @bsan.read(ptr %other, i64 4)
  call void @bsan.write(ptr %r, i64 8)
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @wakes_for_a_rare_call(
; CHECK: rare:
; CHECK-NEXT: @bsan.wake(
; CHECK-NEXT: @opaque()
define void @wakes_for_a_rare_call(ptr %p, i1 %full) {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 11, ptr null, i64 %scope)
  br i1 %full, label %rare, label %done
rare:
  call void @opaque()
  br label %done
done:
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @would_always_wake(
; CHECK: @bsan.retag(
define void @would_always_wake(ptr %p) {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 11, ptr null, i64 %scope)
  call void @opaque()
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @escapes_after_its_call(
; CHECK: @bsan.released(
; CHECK-NEXT: @bsan.leave(
; CHECK: rare:
; CHECK-NEXT: @bsan.wake(
; CHECK-NEXT: store ptr
define void @escapes_after_its_call(ptr %p, i1 %keep) {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 11, ptr null, i64 %scope)
  call void @bsan.leave(i64 %scope)
  br i1 %keep, label %rare, label %done
rare:
  store ptr %r, ptr @kept
  br label %done
done:
  ret void
}

; CHECK-LABEL: @relatives_wake_together(
; CHECK: [[OUTER:%.*]] = call ptr @bsan.defer(ptr %p,
; CHECK: [[INNER:%.*]] = call ptr @bsan.defer(ptr [[OUTER]], i64 4, i64 8, ptr null, i64 0, ptr [[OUTER]],
; CHECK-NEXT: @bsan.guard(ptr [[INNER]], ptr %other)
; CHECK-NEXT: @bsan.read(ptr %other
define void @relatives_wake_together(ptr %p, ptr %other) {
  %scope = call i64 @bsan.enter()
  %outer = call ptr @bsan.retag(ptr %p, i64 4, i64 11, ptr null, i64 %scope)
  %inner = call ptr @bsan.retag(ptr %outer, i64 4, i64 8, ptr null, i64 0)
  call void @bsan.read(ptr %other, i64 4)
  call void @bsan.read(ptr %inner, i64 4)
  call void @bsan.write(ptr %outer, i64 4)
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @writes_in_a_loop(
; CHECK: turn:
; CHECK: @bsan.wake(
; CHECK-NEXT: @bsan.write(
define void @writes_in_a_loop(ptr %p, i64 %count) {
start:
  %r = call ptr @bsan.retag(ptr %p, i64 %count, i64 10, ptr null, i64 0)
  %none = icmp eq i64 %count, 0
  br i1 %none, label %done, label %turn
turn:
  %index = phi i64 [ 0, %start ], [ %next, %turn ]
  %place = getelementptr i8, ptr %r, i64 %index
  call void @bsan.write(ptr %place, i64 1)
  %next = add i64 %index, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %turn, label %done
done:
  ret void
}

; CHECK-LABEL: @frees_another_block(
; CHECK: [[R:%.*]] = call ptr @bsan.defer(
; CHECK-DAG: @bsan.guard_allocator(ptr [[R]])
; CHECK-DAG: @bsan.guard(ptr [[R]], ptr %block)
; CHECK: rust_dealloc(
define void @frees_another_block(ptr %p, ptr %block) {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 11, ptr null, i64 %scope)
  call void @_RNvCs1_7___rustc14___rust_dealloc(ptr %block, i64 1, i64 1)
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @reads_beyond_its_protector(
; CHECK: [[R:%.*]] = call ptr @bsan.defer(
; CHECK-NEXT: @bsan.read(ptr [[R]], i64 4)
; CHECK-NEXT: @bsan.guard_range(ptr [[R]], ptr [[R]], i64 5, ptr %p, i64 4)
define void @reads_beyond_its_protector(ptr %p) {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 9, ptr null, i64 %scope)
  call void @bsan.read(ptr %r, i64 4)
  call void @bsan.read(ptr %r, i64 5)
  call void @bsan.leave(i64 %scope)
  ret void
}

; The end of a protector repeats its writes, which may lie beyond the sleeper's own range.
; CHECK-LABEL: @foreign_protector_ends(
; CHECK: rare:
; CHECK-NEXT: @bsan.wake(
; CHECK-NEXT: @bsan.leave(
define void @foreign_protector_ends(ptr %p, ptr %other, i1 %early) {
  %scope = call i64 @bsan.enter()
  %held = call ptr @bsan.retag(ptr %other, i64 4, i64 11, ptr null, i64 %scope)
  store ptr %held, ptr @kept
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  br i1 %early, label %rare, label %done
rare:
  call void @bsan.leave(i64 %scope)
  call void @bsan.read(ptr %r, i64 8)
  ret void
done:
  call void @bsan.leave(i64 %scope)
  ret void
}
