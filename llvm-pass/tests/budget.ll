; PASSES: function(bsan-budget),verify
target triple = "x86_64-unknown-linux-gnu"

define void @large(ptr %p) {
  store volatile i8 0, ptr %p
  store volatile i8 1, ptr %p
  store volatile i8 2, ptr %p
  store volatile i8 3, ptr %p
  store volatile i8 4, ptr %p
  store volatile i8 5, ptr %p
  store volatile i8 6, ptr %p
  store volatile i8 7, ptr %p
  store volatile i8 8, ptr %p
  store volatile i8 9, ptr %p
  store volatile i8 10, ptr %p
  store volatile i8 11, ptr %p
  store volatile i8 12, ptr %p
  store volatile i8 13, ptr %p
  store volatile i8 14, ptr %p
  store volatile i8 15, ptr %p
  store volatile i8 16, ptr %p
  store volatile i8 17, ptr %p
  store volatile i8 18, ptr %p
  store volatile i8 19, ptr %p
  store volatile i8 20, ptr %p
  store volatile i8 21, ptr %p
  store volatile i8 22, ptr %p
  store volatile i8 23, ptr %p
  store volatile i8 24, ptr %p
  store volatile i8 25, ptr %p
  store volatile i8 26, ptr %p
  store volatile i8 27, ptr %p
  store volatile i8 28, ptr %p
  store volatile i8 29, ptr %p
  store volatile i8 30, ptr %p
  store volatile i8 31, ptr %p
  store volatile i8 32, ptr %p
  store volatile i8 33, ptr %p
  store volatile i8 34, ptr %p
  store volatile i8 35, ptr %p
  store volatile i8 36, ptr %p
  store volatile i8 37, ptr %p
  store volatile i8 38, ptr %p
  store volatile i8 39, ptr %p
  store volatile i8 40, ptr %p
  store volatile i8 41, ptr %p
  store volatile i8 42, ptr %p
  store volatile i8 43, ptr %p
  ret void
}

; Outside Rust, a large callee is copied only into a loop.
; CHECK-LABEL: @calls(
; CHECK: call void @large(ptr %before) [[BARRED:#[0-9]+]]
; CHECK: call void @large(ptr %inside){{$}}
; CHECK: call void @large(ptr %failing) [[BARRED]]
; CHECK: attributes [[BARRED]] = { noinline }
define void @calls(ptr %before, ptr %inside, ptr %failing, i8 %way) {
entry:
  call void @large(ptr %before)
  br label %turn
turn:
  call void @large(ptr %inside)
  switch i8 %way, label %turn [ i8 0, label %done  i8 1, label %fails ]
done:
  ret void
fails:
  call void @large(ptr %failing)
  unreachable
}
