; PASSES: function(bsan-simplify)
; In each function, one condition of a rule is all that stands between it and a missed violation.
; Flags: 8 is a shared reference, 10 a mutable one, and 1 more is protected.
target triple = "x86_64-unknown-linux-gnu"
declare ptr @bsan.retag(ptr, i64, i64, ptr, i64) nounwind
declare void @bsan.read(ptr, i64) nounwind
declare void @bsan.write(ptr, i64) nounwind
declare void @bsan.expose(ptr) nounwind
declare i64 @bsan.enter() nounwind
declare void @bsan.leave(i64) nounwind
declare void @opaque()
declare void @keeps(ptr)

@variable = global i32 0

; Another thread may write between the two.
; CHECK-LABEL: @synchronises(
; CHECK: @bsan.retag(
define void @synchronises(ptr %p, ptr %flag) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  %seen = load atomic i8, ptr %flag acquire, align 1
  call void @bsan.read(ptr %r, i64 4)
  ret void
}

; CHECK-LABEL: @mutable_under_frozen(
; CHECK: %child = call ptr @bsan.retag(
define ptr @mutable_under_frozen(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  call void @keeps(ptr %r)
  %child = call ptr @bsan.retag(ptr %r, i64 4, i64 10, ptr null, i64 0)
  ret ptr %child
}

; CHECK-LABEL: @frozen_under_mutable(
; CHECK: %child = call ptr @bsan.retag(
define ptr @frozen_under_mutable(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @keeps(ptr %r)
  %child = call ptr @bsan.retag(ptr %r, i64 4, i64 8, ptr null, i64 0)
  ret ptr %child
}

; CHECK-LABEL: @protected_under_unprotected(
; CHECK: @bsan.retag(ptr {{.*}}, i64 4, i64 9,
define void @protected_under_unprotected(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  call void @keeps(ptr %r)
  %scope = call i64 @bsan.enter()
  %child = call ptr @bsan.retag(ptr %r, i64 4, i64 9, ptr null, i64 %scope)
  call void @opaque()
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @frozen_under_variable(
; CHECK: @bsan.retag(
define ptr @frozen_under_variable() {
  %r = call ptr @bsan.retag(ptr @variable, i64 4, i64 8, ptr null, i64 0)
  ret ptr %r
}

; CHECK-LABEL: @child_is_exposed(
; CHECK: %r = call ptr @bsan.retag(
define void @child_is_exposed(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  %child = call ptr @bsan.retag(ptr %r, i64 4, i64 10, ptr null, i64 0)
  call void @bsan.read(ptr %r, i64 8)
  call void @bsan.expose(ptr %child)
  ret void
}

; CHECK-LABEL: @exposure_while_in_use(
; CHECK: @bsan.retag(
define void @exposure_while_in_use(ptr %p, ptr %other) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @bsan.expose(ptr %other)
  call void @bsan.write(ptr %r, i64 4)
  ret void
}

; CHECK-LABEL: @slot_ends_while_protected(
; CHECK: @bsan.retag(
define void @slot_ends_while_protected() {
  %x = alloca i32
  call void @llvm.lifetime.start.p0(ptr %x)
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %x, i64 4, i64 9, ptr null, i64 %scope)
  call void @llvm.lifetime.end.p0(ptr %x)
  call void @bsan.leave(i64 %scope)
  ret void
}

; The end of a protector repeats its writes.
; CHECK-LABEL: @foreign_protector_ends(
; CHECK: %r = call ptr @bsan.retag(
define void @foreign_protector_ends(ptr %p, ptr %other) {
  %scope = call i64 @bsan.enter()
  %held = call ptr @bsan.retag(ptr %other, i64 4, i64 11, ptr null, i64 %scope)
  call void @keeps(ptr %held)
  %r = call ptr @bsan.retag(ptr %p, i64 0, i64 8, ptr null, i64 0)
  call void @bsan.leave(i64 %scope)
  call void @bsan.read(ptr %r, i64 4)
  ret void
}

; A retag reads, and so freezes the writer.
; CHECK-LABEL: @foreign_retag_between_writes(
; CHECK: %r = call ptr @bsan.retag(
define ptr @foreign_retag_between_writes(ptr %p, ptr %other) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @bsan.write(ptr %r, i64 4)
  %reader = call ptr @bsan.retag(ptr %other, i64 4, i64 8, ptr null, i64 0)
  call void @bsan.write(ptr %r, i64 4)
  ret ptr %reader
}

; The owner's write comes before the retag in the text, but after the last turn's.
; CHECK-LABEL: @last_use_in_a_loop(
; CHECK: @bsan.retag(
define void @last_use_in_a_loop(i1 %again) {
start:
  %slot = alloca i64
  br label %turn
turn:
  %earlier = phi ptr [ null, %start ], [ %r, %turn ]
  call void @bsan.write(ptr %slot, i64 8)
  call void @bsan.read(ptr %earlier, i64 8)
  %r = call ptr @bsan.retag(ptr %slot, i64 8, i64 10, ptr null, i64 0)
  br i1 %again, label %turn, label %done
done:
  ret void
}

; The write invalidates the last turn's reference, and comes before this turn's.
; CHECK-LABEL: @used_after_the_next_birth(
; CHECK: @bsan.retag(
define void @used_after_the_next_birth(ptr %p, ptr %other, i1 %again) {
start:
  br label %turn
turn:
  %earlier = phi ptr [ null, %start ], [ %r, %turn ]
  call void @bsan.write(ptr %other, i64 4)
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  call void @bsan.read(ptr %earlier, i64 4)
  br i1 %again, label %turn, label %done
done:
  ret void
}

; A later read freezes the parent, and so forbids the child to write.
; CHECK-LABEL: @child_stays_after_a_write(
; CHECK: %r = call ptr @bsan.retag(
define ptr @child_stays_after_a_write(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @bsan.write(ptr %r, i64 4)
  %child = call ptr @bsan.retag(ptr %r, i64 4, i64 10, ptr null, i64 0)
  %next = getelementptr i8, ptr %r, i64 4
  call void @bsan.read(ptr %next, i64 4)
  ret ptr %child
}

; CHECK-LABEL: @reads_and_returns_it(ptr %p)
define internal ptr @reads_and_returns_it(ptr %p) {
  call void @bsan.read(ptr %p, i64 4)
  ret ptr %p
}
