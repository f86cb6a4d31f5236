; PASSES: function(bsan-simplify)
; In each function, one condition of a rule is all that stands between it and a missed violation.
; Flags: 8 is a shared reference, 10 a mutable one, and 1 more is protected.
target triple = "x86_64-unknown-linux-gnu"
declare ptr @bsan.retag(ptr, i64, i64, ptr, i64) nounwind
declare void @bsan.read(ptr, i64) nounwind
declare void @bsan.write(ptr, i64) nounwind
declare i64 @bsan.enter() nounwind
declare void @bsan.leave(i64) nounwind
declare void @keeps(ptr)

; CHECK-LABEL: @one_byte_later(
; CHECK: @bsan.read(ptr %p, i64 5)
define void @one_byte_later(ptr %p) {
  call void @bsan.read(ptr %p, i64 4)
  call void @bsan.read(ptr %p, i64 5)
  ret void
}

; CHECK-LABEL: @one_byte_earlier(
; CHECK: @bsan.read(ptr %before, i64 2)
define void @one_byte_earlier(ptr %p) {
  call void @bsan.read(ptr %p, i64 4)
  %before = getelementptr i8, ptr %p, i64 -1
  call void @bsan.read(ptr %before, i64 2)
  ret void
}

; CHECK-LABEL: @another_pointer(
; CHECK: @bsan.read(ptr %other, i64 4)
define void @another_pointer(ptr %p, ptr %other) {
  call void @bsan.read(ptr %p, i64 4)
  call void @bsan.read(ptr %other, i64 4)
  ret void
}

; CHECK-LABEL: @write_after_read(
; CHECK: @bsan.write(ptr %p, i64 4)
define void @write_after_read(ptr %p) {
  call void @bsan.read(ptr %p, i64 4)
  call void @bsan.write(ptr %p, i64 4)
  ret void
}

; CHECK-LABEL: @each_branch_checks_one(
; CHECK: join:
; CHECK-NEXT: @bsan.read(ptr %p, i64 4)
; CHECK-NEXT: @bsan.read(ptr %other, i64 4)
define void @each_branch_checks_one(ptr %p, ptr %other, i1 %which) {
  br i1 %which, label %left, label %right
left:
  call void @bsan.read(ptr %p, i64 4)
  br label %join
right:
  call void @bsan.read(ptr %other, i64 4)
  br label %join
join:
  call void @bsan.read(ptr %p, i64 4)
  call void @bsan.read(ptr %other, i64 4)
  ret void
}

; CHECK-LABEL: @foreign_write_between(
; CHECK-COUNT-2: @bsan.read(ptr %p, i64 4)
define void @foreign_write_between(ptr %p, ptr %other) {
  call void @bsan.read(ptr %p, i64 4)
  call void @bsan.write(ptr %other, i64 4)
  call void @bsan.read(ptr %p, i64 4)
  ret void
}

; The second write disables the new reference.
; CHECK-LABEL: @retag_between_writes(
; CHECK-COUNT-2: @bsan.write(ptr %p, i64 4)
define ptr @retag_between_writes(ptr %p) {
  call void @bsan.write(ptr %p, i64 4)
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  call void @bsan.write(ptr %p, i64 4)
  ret ptr %r
}

; The second read forbids the argument to write.
; CHECK-LABEL: @protector_between_reads(
; CHECK-COUNT-2: @bsan.read(ptr %p, i64 4)
define void @protector_between_reads(ptr %p) {
  call void @bsan.read(ptr %p, i64 4)
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 11, ptr null, i64 %scope)
  call void @bsan.read(ptr %p, i64 4)
  call void @keeps(ptr %r)
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @scope_ends_between(
; CHECK-COUNT-2: @bsan.read(ptr %x, i64 4)
define void @scope_ends_between() {
  %x = alloca i32
  call void @llvm.lifetime.start.p0(ptr %x)
  call void @keeps(ptr %x)
  call void @bsan.read(ptr %x, i64 4)
  call void @llvm.lifetime.end.p0(ptr %x)
  call void @bsan.read(ptr %x, i64 4)
  ret void
}

; CHECK-LABEL: @one_byte_past_a_slot(
; CHECK: @bsan.within(ptr %x, i64 5,
define void @one_byte_past_a_slot() {
  %x = alloca i32
  call void @bsan.read(ptr %x, i64 5)
  ret void
}

; CHECK-LABEL: @one_byte_before_a_slot(
; CHECK: @bsan.within(ptr %before, i64 1,
define void @one_byte_before_a_slot() {
  %x = alloca i32
  %before = getelementptr i8, ptr %x, i64 -1
  call void @bsan.read(ptr %before, i64 1)
  ret void
}
