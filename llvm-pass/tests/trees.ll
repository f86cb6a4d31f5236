; PASSES: bsan-mark,verify
target triple = "x86_64-unknown-linux-gnu"

declare void @__rust_retag_mem(ptr, i64, i8, ptr, ptr)

; CHECK-LABEL: @assigned(
; CHECK-NOT: switch
; CHECK: @bsan.retag_all(ptr %value, ptr [[SHAPE:@__bsan_fast_retags[.0-9]*]], i64 0)
define void @assigned(ptr %value) {
  %tag = load i8, ptr %value
  switch i8 %tag, label %join [ i8 0, label %v0 i8 1, label %v1 i8 2, label %v2 i8 3, label %v3 ]
v0:
  %p0 = getelementptr inbounds i8, ptr %value, i64 8
  call void @__rust_retag_mem(ptr %p0, i64 4, i8 8, ptr null, ptr null)
  br label %join
v1:
  %p1 = getelementptr inbounds i8, ptr %value, i64 16
  call void @__rust_retag_mem(ptr %p1, i64 5, i8 8, ptr null, ptr null)
  br label %join
v2:
  %p2 = getelementptr inbounds i8, ptr %value, i64 8
  call void @__rust_retag_mem(ptr %p2, i64 6, i8 8, ptr null, ptr null)
  br label %join
v3:
  %p3 = getelementptr inbounds i8, ptr %value, i64 16
  call void @__rust_retag_mem(ptr %p3, i64 7, i8 8, ptr null, ptr null)
  br label %join
join:
  ret void
}

; The same shape has the same function, though its references are protected here.
; CHECK-LABEL: @argument(
; CHECK: [[SCOPE:%.*]] = call i64 @bsan.enter()
; CHECK: @bsan.retag_all(ptr %value, ptr [[SHAPE]], i64 [[SCOPE]])
; CHECK: @bsan.leave(i64 [[SCOPE]])
define void @argument(ptr %value) {
  %tag = load i8, ptr %value
  switch i8 %tag, label %join [ i8 0, label %v0 i8 1, label %v1 i8 2, label %v2 i8 3, label %v3 ]
v0:
  %p0 = getelementptr inbounds i8, ptr %value, i64 8
  call void @__rust_retag_mem(ptr %p0, i64 4, i8 9, ptr null, ptr null)
  br label %join
v1:
  %p1 = getelementptr inbounds i8, ptr %value, i64 16
  call void @__rust_retag_mem(ptr %p1, i64 5, i8 9, ptr null, ptr null)
  br label %join
v2:
  %p2 = getelementptr inbounds i8, ptr %value, i64 8
  call void @__rust_retag_mem(ptr %p2, i64 6, i8 9, ptr null, ptr null)
  br label %join
v3:
  %p3 = getelementptr inbounds i8, ptr %value, i64 16
  call void @__rust_retag_mem(ptr %p3, i64 7, i8 9, ptr null, ptr null)
  br label %join
join:
  ret void
}

; A small tree stays where `simplify` can see into it.
; CHECK-LABEL: @small(
; CHECK: switch
; CHECK-COUNT-2: @bsan.retag(
define void @small(ptr %value) {
  %tag = load i8, ptr %value
  switch i8 %tag, label %join [ i8 0, label %v0 i8 1, label %v1 ]
v0:
  %p0 = getelementptr inbounds i8, ptr %value, i64 8
  call void @__rust_retag_mem(ptr %p0, i64 4, i8 8, ptr null, ptr null)
  br label %join
v1:
  %p1 = getelementptr inbounds i8, ptr %value, i64 16
  call void @__rust_retag_mem(ptr %p1, i64 5, i8 8, ptr null, ptr null)
  br label %join
join:
  ret void
}

; CHECK: define internal void [[SHAPE]](ptr
; CHECK: switch i8
; CHECK: [[LAST:%.*]] = getelementptr i8, ptr %0, i64 8
; CHECK: @__bsan_retag_stored(ptr [[LAST]], {{.*}}, i64 4, ptr null)
; CHECK: @__bsan_retag_stored({{.*}}, i64 7, ptr null)

!llvm.ident = !{!0}
!0 = !{!"rustc version 1.99.1"}
