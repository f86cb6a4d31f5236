; PASSES: bsan-mark,bsan-lower,verify
; Which of Rust's stores say that a word holds no pointer. 4294967296 is the stripped word.
target triple = "x86_64-unknown-linux-gnu"

declare ptr @__rust_retag_reg(ptr, i64, i8, ptr, ptr)

; CHECK-LABEL: @byte_through_raw_pointer(
; CHECK: store i8 0, ptr %to, align 1
; CHECK: @bsan.fast.strip_1(
define void @byte_through_raw_pointer(ptr %to) {
  store i8 0, ptr %to, align 1
  ret void
}

; CHECK-LABEL: @byte_through_reference(
; CHECK-NOT: @bsan.fast.strip(
; CHECK: @bsan.fast.clear_1(
; CHECK-NOT: @bsan.fast.strip(
; CHECK: ret void
define void @byte_through_reference(ptr %to) {
  %r = call ptr @__rust_retag_reg(ptr %to, i64 1, i8 10, ptr null, ptr null)
  store i8 0, ptr %r, align 1
  ret void
}

; CHECK-LABEL: @byte_that_may_be_part_of_a_pointer(
; CHECK-NOT: @bsan.fast.strip(
; CHECK: @bsan.fast.copy_byte(
; CHECK-NOT: @bsan.fast.strip(
; CHECK: ret void
define void @byte_that_may_be_part_of_a_pointer(ptr %from, ptr %to) {
  %v = load i8, ptr %from
  store i8 %v, ptr %to, align 1
  ret void
}

; CHECK-LABEL: @parameter_that_may_be_a_struct(
; CHECK-NOT: @bsan.fast.strip(
; CHECK: ret void
define void @parameter_that_may_be_a_struct(i64 noundef %v, ptr %to) {
  store i64 %v, ptr %to, align 8
  ret void
}

; CHECK-LABEL: @across_two_words(
; CHECK-NOT: @bsan.fast.strip(
; CHECK: ret void
define void @across_two_words(ptr %to) {
  store i64 0, ptr %to, align 1
  ret void
}

; Reading a device's register back could change it.
; CHECK-LABEL: @volatile(
; CHECK: select i1 {{.*}}, i64 4294967296,
; CHECK-NOT: @bsan.fast.strip(
; CHECK: ret void
define void @volatile(ptr %to) {
  store volatile i32 0, ptr %to, align 4
  ret void
}

!llvm.ident = !{!0}
!0 = !{!"rustc version 1.99.1"}
