; The inline fast paths. Names between dollar signs are filled in from the ABI crate.
; Addresses and provenance words are i64. Unused definitions are dropped when this is linked.

@$THREAD$ = external thread_local(initialexec) global [$THREAD_SIZE$ x i8]

declare preserve_mostcc void @__bsan_read$PRESERVING$(i64, i64, i64, ptr) #0
declare preserve_mostcc void @__bsan_write$PRESERVING$(i64, i64, i64, ptr) #0
declare preserve_mostcc void @__bsan_offset$PRESERVING$(i64, i64, i64, ptr) #0
declare preserve_mostcc void @__bsan_stored$PRESERVING$(i64, i64, i64) #0
declare preserve_mostcc void @__bsan_expose$PRESERVING$(i64, i64) #0
declare preserve_mostcc void @__bsan_wake$PRESERVING$(ptr, i64) #0
declare preserve_mostcc void @__bsan_leave$PRESERVING$(i64, i32, ptr) #0
declare preserve_mostcc void @__bsan_clear$PRESERVING$(i64, i64) #0
declare i64 @__bsan_global(i64, i64, i64, ptr) #0
declare i64 @__bsan_slot_begin(i64, i64, ptr) #0
declare void @__bsan_copy(i64, i64, i64, i64) #0
declare void @__bsan_forget(i64, i64) #0
declare void @__bsan_forget_result(i64, i64) #0
declare void @__bsan_forget_copied(i64, i64) #0

attributes #0 = { nounwind nonlazybind nomerge }
!0 = !{!"branch_weights", i32 2000, i32 1}
!1 = !{!"branch_weights", i32 1, i32 2000}

define linkonce_odr ptr @bsan.fast.node(i64 %word) {
  %low = and i64 %word, 4294967295
  %offset = mul nuw i64 %low, $NODE_SCALE$
  %node = getelementptr i8, ptr inttoptr (i64 $NODES$ to ptr), i64 %offset
  ret ptr %node
}

define linkonce_odr ptr @bsan.fast.shadow(i64 %address) {
  %word = and i64 %address, $WORD_MASK$
  %offset = shl nuw i64 %word, 1
  %slot = getelementptr i8, ptr inttoptr (i64 $SHADOW$ to ptr), i64 %offset
  ret ptr %slot
}

define linkonce_odr i8 @bsan.fast.card(i64 %address) {
  %masked = and i64 %address, $ADDRESS_MASK$
  %page = lshr i64 %masked, $CARD_SHIFT$
  %place = getelementptr i8, ptr inttoptr (i64 $CARDS$ to ptr), i64 %page
  %card = load i8, ptr %place
  ret i8 %card
}

; Whether the word is current, and the range that its node keeps at %field holds %low and %high.
define linkonce_odr i1 @bsan.fast.cached(i64 %low, i64 %high, i64 %word, i64 %field) {
  %node = call ptr @bsan.fast.node(i64 %word)
  %start.place = getelementptr i8, ptr %node, i64 %field
  %end.place = getelementptr i8, ptr %start.place, i64 8
  %key = load i64, ptr %node
  %start = load i64, ptr %start.place
  %end = load i64, ptr %end.place
  %current = icmp eq i64 %key, %word
  %above = icmp uge i64 %low, %start
  %below = icmp ule i64 %high, %end
  %inside = and i1 %above, %below
  %hit = and i1 %inside, %current
  ret i1 %hit
}

define linkonce_odr void @bsan.fast.read(i64 %address, i64 %size, i64 %word, ptr %site) {
  %end = add i64 %address, %size
  %hit = call i1 @bsan.fast.cached(i64 %address, i64 %end, i64 %word, i64 $READ_START$)
  br i1 %hit, label %done, label %slow, !prof !0
slow:
  call preserve_mostcc void @__bsan_read$PRESERVING$(i64 %address, i64 %size, i64 %word, ptr %site)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.write(i64 %address, i64 %size, i64 %word, ptr %site) {
  %end = add i64 %address, %size
  %hit = call i1 @bsan.fast.cached(i64 %address, i64 %end, i64 %word, i64 $WRITE_START$)
  br i1 %hit, label %done, label %slow, !prof !0
slow:
  call preserve_mostcc void @__bsan_write$PRESERVING$(i64 %address, i64 %size, i64 %word, ptr %site)
  br label %done
done:
  ret void
}

; The size of a copy is the program's to choose, so its end may wrap around.
define linkonce_odr void @bsan.fast.read_any(i64 %address, i64 %size, i64 %word, ptr %site) {
  %end = call i64 @llvm.uadd.sat.i64(i64 %address, i64 %size)
  %hit = call i1 @bsan.fast.cached(i64 %address, i64 %end, i64 %word, i64 $READ_START$)
  br i1 %hit, label %done, label %slow, !prof !0
slow:
  call preserve_mostcc void @__bsan_read$PRESERVING$(i64 %address, i64 %size, i64 %word, ptr %site)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.write_any(i64 %address, i64 %size, i64 %word, ptr %site) {
  %end = call i64 @llvm.uadd.sat.i64(i64 %address, i64 %size)
  %hit = call i1 @bsan.fast.cached(i64 %address, i64 %end, i64 %word, i64 $WRITE_START$)
  br i1 %hit, label %done, label %slow, !prof !0
slow:
  call preserve_mostcc void @__bsan_write$PRESERVING$(i64 %address, i64 %size, i64 %word, ptr %site)
  br label %done
done:
  ret void
}

; Whatever may be read is in bounds.
define linkonce_odr void @bsan.fast.offset(i64 %from, i64 %to, i64 %word, ptr %site) {
  %low = call i64 @llvm.umin.i64(i64 %from, i64 %to)
  %high = call i64 @llvm.umax.i64(i64 %from, i64 %to)
  %hit = call i1 @bsan.fast.cached(i64 %low, i64 %high, i64 %word, i64 $READ_START$)
  br i1 %hit, label %done, label %slow, !prof !0
slow:
  call preserve_mostcc void @__bsan_offset$PRESERVING$(i64 %from, i64 %to, i64 %word, ptr %site)
  br label %done
done:
  ret void
}

; The slot becomes an allocation only to be reported. %kind is 0 to read, 1 to write, 2 to step.
define linkonce_odr void @bsan.fast.within(i64 %address, i64 %size, i64 %slot, i64 %length, i64 %kind, ptr %made, ptr %site) {
  %offset = sub i64 %address, %slot
  %room = sub i64 %length, %size
  %small = icmp ule i64 %size, %length
  %near = icmp ule i64 %offset, %room
  %inside = and i1 %small, %near
  br i1 %inside, label %done, label %outside, !prof !0
outside:
  %word = call i64 @__bsan_slot_begin(i64 %slot, i64 %length, ptr %made)
  switch i64 %kind, label %step [ i64 0, label %read  i64 1, label %write ]
read:
  call preserve_mostcc void @__bsan_read$PRESERVING$(i64 %address, i64 %size, i64 %word, ptr %site)
  br label %done
write:
  call preserve_mostcc void @__bsan_write$PRESERVING$(i64 %address, i64 %size, i64 %word, ptr %site)
  br label %done
step:
  call preserve_mostcc void @__bsan_offset$PRESERVING$(i64 %slot, i64 %address, i64 %word, ptr %site)
  br label %done
done:
  ret void
}

; Twice an address in the frame, added to this, gives its shadow.
define linkonce_odr ptr @bsan.fast.frame_origin(i64 %stack) {
  %high = and i64 %stack, $HIGH_BITS$
  %offset = mul i64 %high, -2
  %origin = getelementptr i8, ptr inttoptr (i64 $SHADOW$ to ptr), i64 %offset
  ret ptr %origin
}

define linkonce_odr i64 @bsan.fast.load_at(ptr %slot, i64 %value) {
  %place = getelementptr i8, ptr %slot, i64 $SLOT_PROVENANCE$
  %stored = load i64, ptr %slot, align 8
  %word = load i64, ptr %place, align 8
  %same = icmp eq i64 %stored, %value
  %believed = select i1 %same, i64 %word, i64 0
  ret i64 %believed
}

define linkonce_odr i64 @bsan.fast.load(i64 %address, i64 %value) {
  %slot = call ptr @bsan.fast.shadow(i64 %address)
  %word = call i64 @bsan.fast.load_at(ptr %slot, i64 %value)
  ret i64 %word
}

define linkonce_odr void @bsan.fast.store_at(ptr %slot, i64 %value, i64 %word) {
  %place = getelementptr i8, ptr %slot, i64 $SLOT_PROVENANCE$
  store i64 %value, ptr %slot, align 8
  store i64 %word, ptr %place, align 8
  ret void
}

; %place is the provenance of the address.
define linkonce_odr void @bsan.fast.store(i64 %address, i64 %value, i64 %word, i64 %place) {
  %card = call i8 @bsan.fast.card(i64 %address)
  %card.wide = zext i8 %card to i32
  %node.offset = trunc i64 %word to i32
  %either = or i32 %card.wide, %node.offset
  %matters = icmp ne i32 %either, 0
  br i1 %matters, label %store, label %done
store:
  %slot = call ptr @bsan.fast.shadow(i64 %address)
  call void @bsan.fast.store_at(ptr %slot, i64 %value, i64 %word)
  %place.offset = trunc i64 %place to i32
  %is.known = icmp uge i32 %place.offset, $FIRST_NODE$
  br i1 %is.known, label %known, label %unknown, !prof !0
unknown:
  %has.word = icmp ne i32 %node.offset, 0
  br i1 %has.word, label %slow, label %done
known:
  %thread = call ptr @llvm.threadlocal.address.p0(ptr @$THREAD$)
  %start.place = getelementptr i8, ptr %thread, i64 $STACK_START$
  %size.place = getelementptr i8, ptr %thread, i64 $STACK_SIZE$
  %start = load i64, ptr %start.place
  %size = load i64, ptr %size.place
  %depth = sub i64 %address, %start
  %local = icmp ult i64 %depth, %size
  br i1 %local, label %done, label %shared
shared:
  %node = call ptr @bsan.fast.node(i64 %word)
  %seen.place = getelementptr i8, ptr %node, i64 $SEEN$
  %seen = load i8, ptr %seen.place
  %both = mul i8 %seen, %card
  %noted = icmp ne i8 %both, 0
  br i1 %noted, label %done, label %slow, !prof !0
slow:
  call preserve_mostcc void @__bsan_stored$PRESERVING$(i64 %address, i64 %word, i64 %place)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.erase_at(ptr %slot) {
  %place = getelementptr i8, ptr %slot, i64 $SLOT_PROVENANCE$
  store i64 0, ptr %place, align 8
  ret void
}

; %slots is constant, and counts the words to clear.
define linkonce_odr void @bsan.fast.clear_at(ptr %slot, i64 %slots) {
  %place = getelementptr i8, ptr %slot, i64 $SLOT_PROVENANCE$
  %all = shl i64 %slots, 4
  %bytes = sub i64 %all, $SLOT_PROVENANCE$
  call void @llvm.memset.p0.i64(ptr align 8 %place, i8 0, i64 %bytes, i1 false)
  ret void
}

; The words lie in one page.
define linkonce_odr void @bsan.fast.clear_words(i64 %address, i64 %slots) {
  %card = call i8 @bsan.fast.card(i64 %address)
  %empty = icmp eq i8 %card, 0
  br i1 %empty, label %done, label %clear
clear:
  %slot = call ptr @bsan.fast.shadow(i64 %address)
  call void @bsan.fast.clear_at(ptr %slot, i64 %slots)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.clear_word(i64 %address) {
  call void @bsan.fast.clear_words(i64 %address, i64 1)
  ret void
}

; Goes with a store of less than a word.
define linkonce_odr void @bsan.fast.clear_piece(i64 %address, i64 %size) {
  %card = call i8 @bsan.fast.card(i64 %address)
  %empty = icmp eq i8 %card, 0
  br i1 %empty, label %done, label %look
look:
  %slot = call ptr @bsan.fast.shadow(i64 %address)
  %place = getelementptr i8, ptr %slot, i64 $SLOT_PROVENANCE$
  %word = load i64, ptr %place
  %unknown = icmp eq i64 %word, 0
  br i1 %unknown, label %done, label %clear, !prof !0
clear:
  call preserve_mostcc void @__bsan_clear$PRESERVING$(i64 %address, i64 %size)
  br label %done
done:
  ret void
}

; Follows the store of an integer to some of a word's bytes.
define linkonce_odr void @bsan.fast.strip(i64 %address) {
  %card = call i8 @bsan.fast.card(i64 %address)
  %empty = icmp eq i8 %card, 0
  br i1 %empty, label %done, label %strip
strip:
  %aligned = and i64 %address, -8
  %place = inttoptr i64 %aligned to ptr
  %value = load volatile i64, ptr %place
  %slot = call ptr @bsan.fast.shadow(i64 %address)
  call void @bsan.fast.store_at(ptr %slot, i64 %value, i64 $STRIPPED$)
  br label %done
done:
  ret void
}

; Whole, aligned words, into a stack slot of this frame.
define linkonce_odr void @bsan.fast.copy_at(ptr %to, ptr %from, i64 %size) {
  %bytes = shl i64 %size, 1
  call void @llvm.memmove.p0.p0.i64(ptr align 16 %to, ptr align 16 %from, i64 %bytes, i1 false)
  ret void
}

; Follows the copy of one byte, which may be part of a pointer.
define linkonce_odr void @bsan.fast.copy_byte(i64 %to, i64 %from, i64 %place) {
  %card = call i8 @bsan.fast.card(i64 %from)
  %empty = icmp eq i8 %card, 0
  br i1 %empty, label %clear, label %copy
clear:
  call void @bsan.fast.clear_piece(i64 %to, i64 1)
  ret void
copy:
  call void @__bsan_copy(i64 %to, i64 %from, i64 1, i64 %place)
  ret void
}

define linkonce_odr void @bsan.fast.reveal(i64 %value, i64 %word) {
  %offset = trunc i64 %word to i32
  %named = icmp uge i32 %offset, $FIRST_NODE$
  br i1 %named, label %expose, label %done, !prof !1
expose:
  call preserve_mostcc void @__bsan_expose$PRESERVING$(i64 %value, i64 %word)
  br label %done
done:
  ret void
}

; Most integers are too small or too large to be an address.
define linkonce_odr void @bsan.fast.reveal_loaded(i64 %address, i64 %value) {
  %above = sub i64 %value, 65536
  %likely = icmp ult i64 %above, 140737488289792
  br i1 %likely, label %card, label %done, !prof !1
card:
  %flag = call i8 @bsan.fast.card(i64 %address)
  %empty = icmp eq i8 %flag, 0
  br i1 %empty, label %done, label %look
look:
  %word = call i64 @bsan.fast.load(i64 %address, i64 %value)
  call void @bsan.fast.reveal(i64 %value, i64 %word)
  br label %done
done:
  ret void
}

; %cache starts as all ones.
define linkonce_odr i64 @bsan.fast.global(ptr %cache, i64 %address, i64 %size, i64 %flags, ptr %site) {
first:
  %cached = load atomic i64, ptr %cache acquire, align 8
  %known = icmp ne i64 %cached, -1
  br i1 %known, label %done, label %register, !prof !0
register:
  %new = call i64 @__bsan_global(i64 %address, i64 %size, i64 %flags, ptr %site)
  store atomic i64 %new, ptr %cache release, align 8
  br label %done
done:
  %word = phi i64 [ %cached, %first ], [ %new, %register ]
  ret i64 %word
}

; An aligned word lies in the page of the function's first byte.
define linkonce_odr i1 @bsan.fast.is_checked(i64 %function) {
  %aligned = and i64 %function, -8
  %place = inttoptr i64 %aligned to ptr
  %first = load volatile i64, ptr %place
  %signed = icmp eq i64 %first, $SIGNATURE$
  ret i1 %signed
}

define linkonce_odr void @bsan.fast.forget_result_unless(i1 %checked, i64 %address, i64 %word) {
  br i1 %checked, label %done, label %forget, !prof !0
forget:
  call void @__bsan_forget_result(i64 %address, i64 %word)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.forget_copied_unless(i1 %checked, i64 %address, i64 %size) {
  br i1 %checked, label %done, label %forget, !prof !0
forget:
  call void @__bsan_forget_copied(i64 %address, i64 %size)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.forget_unless(i1 %checked, i64 %address, i64 %word) {
  br i1 %checked, label %done, label %forget, !prof !0
forget:
  call void @__bsan_forget(i64 %address, i64 %word)
  br label %done
done:
  ret void
}

define linkonce_odr i32 @bsan.fast.root(i64 %word) {
  %node = call ptr @bsan.fast.node(i64 %word)
  %place = getelementptr i8, ptr %node, i64 $ROOT$
  %root = load i32, ptr %place
  ret i32 %root
}

define linkonce_odr void @bsan.fast.wake_if(i1 %needed, ptr %deferred, i64 %frame) {
  br i1 %needed, label %wake, label %done, !prof !1
wake:
  call preserve_mostcc void @__bsan_wake$PRESERVING$(ptr %deferred, i64 %frame)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.wake(ptr %deferred, i64 %frame) {
  %place = getelementptr i8, ptr %deferred, i64 $DEFERRED_ROOT$
  %own = load i32, ptr %place
  %asleep = icmp ne i32 %own, $AWAKE$
  call void @bsan.fast.wake_if(i1 %asleep, ptr %deferred, i64 %frame)
  ret void
}

; A wildcard names no allocation, so a guard could not tell.
define linkonce_odr void @bsan.fast.wake_if_wildcard(ptr %deferred, i64 %word, i64 %frame) {
  %wild = icmp eq i64 %word, $WILDCARD$
  call void @bsan.fast.wake_if(i1 %wild, ptr %deferred, i64 %frame)
  ret void
}

define linkonce_odr void @bsan.fast.guard(ptr %deferred, i64 %word, i64 %frame) {
  %place = getelementptr i8, ptr %deferred, i64 $DEFERRED_ROOT$
  %own = load i32, ptr %place
  %root = call i32 @bsan.fast.root(i64 %word)
  %same = icmp eq i32 %own, %root
  %wild = icmp eq i64 %word, $WILDCARD$
  %needed = or i1 %same, %wild
  call void @bsan.fast.wake_if(i1 %needed, ptr %deferred, i64 %frame)
  ret void
}

define linkonce_odr void @bsan.fast.guard_allocator(ptr %deferred, i64 %frame) {
  %flag = load i8, ptr inttoptr (i64 $OWN_ALLOCATOR$ to ptr)
  %needed = icmp ne i8 %flag, 0
  call void @bsan.fast.wake_if(i1 %needed, ptr %deferred, i64 %frame)
  ret void
}

define linkonce_odr void @bsan.fast.guard_range(ptr %deferred, i64 %offset, i64 %size, i64 %length, i64 %frame) {
  %end = call i64 @llvm.uadd.sat.i64(i64 %offset, i64 %size)
  %outside = icmp ugt i64 %end, %length
  call void @bsan.fast.wake_if(i1 %outside, ptr %deferred, i64 %frame)
  ret void
}

define linkonce_odr void @bsan.fast.leave_if(i1 %needed, i64 %frame, i32 %scope, ptr %site) {
  br i1 %needed, label %leave, label %done, !prof !1
leave:
  call preserve_mostcc void @__bsan_leave$PRESERVING$(i64 %frame, i32 %scope, ptr %site)
  br label %done
done:
  ret void
}
