; PASSES: bsan-mark,verify
target triple = "x86_64-unknown-linux-gnu"

; The optimiser must not assume the rules that are under test.
; CHECK-LABEL: @type_based_aliasing(
; CHECK: store i32 1, ptr %p, align 4{{$}}
define void @type_based_aliasing(ptr %p) {
  store i32 1, ptr %p, !tbaa !0
  ret void
}

; CHECK-LABEL: @accesses(
; CHECK: @bsan.read(ptr %from, i64 %n)
; CHECK-NEXT: @bsan.write(ptr %to, i64 %n)
; CHECK-NEXT: @bsan.apart(
; CHECK-NEXT: @llvm.memcpy
; CHECK-NEXT: @bsan.write(ptr %from, i64 %n)
; CHECK-NEXT: @llvm.memset
; CHECK-NEXT: @bsan.write(ptr %to, i64 2)
; CHECK-NEXT: store i16
define void @accesses(ptr %to, ptr %from, i64 %n) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %n, i1 false)
  call void @llvm.memset.p0.i64(ptr %from, i8 0, i64 %n, i1 false)
  store i16 1, ptr %to
  ret void
}

declare i32 @setjmp(ptr) returns_twice

; CHECK-LABEL: @jumped_to(
; CHECK: @setjmp(
; CHECK-NEXT: @bsan.caught(
define i32 @jumped_to(ptr %buffer) {
  %again = call i32 @setjmp(ptr %buffer)
  ret i32 %again
}

; CHECK-LABEL: @masked_lane(
; CHECK: [[SIZE:%.*]] = select i1 {{.*}}, i64 4, i64 0
; CHECK: @bsan.read(ptr {{.*}}, i64 [[SIZE]])
define <2 x i32> @masked_lane(ptr %p, <2 x i1> %mask) {
  %v = call <2 x i32> @llvm.masked.load.v2i32.p0(ptr %p, <2 x i1> %mask, <2 x i32> poison)
  ret <2 x i32> %v
}

!0 = !{!1, !1, i64 0}
!1 = !{!"int", !2, i64 0}
!2 = !{!"Simple C/C++ TBAA"}
