; The fast paths of `checks.ll` that there is one of for each size of access, which is $SIZE$ bytes here.

; The check of a read, and of the value that is about to be loaded.
define linkonce_odr void @bsan.fast.read_$SIZE$(i64 %address, ptr %rule, i64 %word, ptr %site) {
  call void @bsan.fast.read(i64 %address, i64 $SIZE$, i64 %word, ptr %site)
  %place = inttoptr i64 %address to ptr
  %narrow = load i$BITS$, ptr %place, align 1
  %wide = zext i$BITS$ %narrow to i128
  %value = trunc i128 %wide to i64
  call void @bsan.fast.loaded(i64 %address, i64 %value, ptr %rule, i64 %word, ptr %site)
  ret void
}

; Other threads may be writing the word's other bytes, so only the marks of these are stored to.
define linkonce_odr void @bsan.fast.unmark_$SIZE$(i64 %address) {
  %slot = call ptr @bsan.fast.shadow(i64 %address)
  %byte = and i64 %address, 7
  %marks = getelementptr i8, ptr %slot, i64 %byte
  %before = load i64, ptr %slot, align 8
  store i$BITS$ 0, ptr %marks, align 1
  %bit = shl i64 %byte, 3
  %own = shl i64 $MASK$, %bit
  %all = or i64 %before, %own
  %last = icmp eq i64 %all, %own
  br i1 %last, label %erase, label %done
erase:
  call void @bsan.fast.erase_at(ptr %slot)
  br label %done
done:
  ret void
}

; Goes with a store of less than a word.
define linkonce_odr void @bsan.fast.clear_$SIZE$(i64 %address) {
  %card = call i8 @bsan.fast.card(i64 %address)
  %empty = icmp eq i8 %card, 0
  br i1 %empty, label %done, label %look
look:
  %word = call i64 @bsan.fast.slot_word(i64 %address)
  %unknown = icmp eq i64 %word, 0
  br i1 %unknown, label %done, label %known
known:
  %marked = icmp eq i64 %word, $UNWRITTEN$
  br i1 %marked, label %unmark, label %clear, !prof !0
unmark:
  call void @bsan.fast.unmark_$SIZE$(i64 %address)
  br label %done
clear:
  call preserve_mostcc void @__bsan_clear$PRESERVING$(i64 %address, i64 $SIZE$)
  br label %done
done:
  ret void
}

; Follows the store of an integer through a raw pointer.
define linkonce_odr void @bsan.fast.strip_$SIZE$(i64 %address) {
  %card = call i8 @bsan.fast.card(i64 %address)
  %empty = icmp eq i8 %card, 0
  br i1 %empty, label %done, label %look
look:
  %word = call i64 @bsan.fast.slot_word(i64 %address)
  %marked = icmp eq i64 %word, $UNWRITTEN$
  br i1 %marked, label %unmark, label %strip
unmark:
  call void @bsan.fast.unmark_$SIZE$(i64 %address)
  br label %done
strip:
  call void @bsan.fast.strip(i64 %address)
  br label %done
done:
  ret void
}
