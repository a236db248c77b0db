; The host's part of every object: it broadcasts the shapes, allocates the result and fills in the plan that kernel.rs
; describes. host.rs puts the plan's numbers in place of the names that start with a dollar sign.

%Tensor = type {i64, ptr}
; A tensor, the bytes of an element, and its position among the arguments if the result may take its memory, or -1.
%Input = type {ptr, i64, i32}

declare ptr @_mlir_ciface_tf_alloc(ptr, i64, i64, i32, i32, ptr)
declare void @_mlir_ciface_tf_report_error(ptr, i32, ptr)
declare void @_mlir_ciface_tf_launch_kernel(ptr, ptr, ptr, i64, i64, i64, i64, i64, i64, ptr)
declare ptr @calloc(i64, i64)
declare i64 @llvm.umax.i64(i64, i64)
declare i64 @llvm.umin.i64(i64, i64)
declare i64 @llvm.umul.fix.sat.i64(i64, i64, i32)
declare i64 @llvm.usub.sat.i64(i64, i64)

@unlike_shapes = private constant [30 x i8] c"required broadcastable shapes\00"
@too_many_dimensions = private constant [53 x i8] c"the shapes are broadcast in too many separate pieces\00"
@no_memory = private constant [26 x i8] c"failed to allocate memory\00"

define internal i64 @get(ptr %words, i64 %index) {
  %at = getelementptr i64, ptr %words, i64 %index
  %word = load i64, ptr %at
  ret i64 %word
}

define internal void @put(ptr %words, i64 %index, i64 %word) {
  %at = getelementptr i64, ptr %words, i64 %index
  store i64 %word, ptr %at
  ret void
}

define internal %Tensor @tensor(ptr %inputs, i64 %input) {
  %at = getelementptr %Input, ptr %inputs, i64 %input
  %pointer = load ptr, ptr %at
  %tensor = load %Tensor, ptr %pointer
  ret %Tensor %tensor
}

; An input's size along an axis. Axes count from the innermost, and those that it lacks have size 1.
define internal i64 @size(ptr %inputs, i64 %input, i64 %axis) {
  %tensor = call %Tensor @tensor(ptr %inputs, i64 %input)
  %rank = extractvalue %Tensor %tensor, 0
  %has_it = icmp ult i64 %axis, %rank
  br i1 %has_it, label %read, label %lacks
read:
  %descriptor = extractvalue %Tensor %tensor, 1
  %last = add i64 %rank, 2
  %index = sub i64 %last, %axis
  %size = call i64 @get(ptr %descriptor, i64 %index)
  ret i64 %size
lacks:
  ret i64 1
}

; Where an input's address is in the plan. Its strides follow.
define internal ptr @row(ptr %plan, i64 %input) {
  %rows = getelementptr i64, ptr %plan, i64 $INPUTS
  %row = getelementptr {i64, [$DIMENSIONS x i64]}, ptr %rows, i64 %input
  ret ptr %row
}

; Puts the inputs' addresses in the plan, and 1 in each of %spans. Gives the highest rank.
define internal i64 @start(ptr %plan, ptr %spans, ptr %inputs, i64 %n) {
entry:
  br label %each
each:
  %input = phi i64 [0, %entry], [%next, %one]
  %highest = phi i64 [0, %entry], [%higher, %one]
  %more = icmp ult i64 %input, %n
  br i1 %more, label %one, label %done
one:
  %tensor = call %Tensor @tensor(ptr %inputs, i64 %input)
  %rank = extractvalue %Tensor %tensor, 0
  %descriptor = extractvalue %Tensor %tensor, 1
  %aligned = call i64 @get(ptr %descriptor, i64 1)
  %offset = call i64 @get(ptr %descriptor, i64 2)
  %bytes.at = getelementptr %Input, ptr %inputs, i64 %input, i32 1
  %bytes = load i64, ptr %bytes.at
  %skipped = mul i64 %offset, %bytes
  %address = add i64 %aligned, %skipped
  %row = call ptr @row(ptr %plan, i64 %input)
  store i64 %address, ptr %row
  call void @put(ptr %spans, i64 %input, i64 1)
  %higher = call i64 @llvm.umax.i64(i64 %highest, i64 %rank)
  %next = add i64 %input, 1
  br label %each
done:
  ret i64 %highest
}

; The result's size along an axis, or -1 if the inputs disagree, and a bit for each input that is not broadcast there.
define internal {i64, i64} @broadcast(ptr %inputs, i64 %n, i64 %axis) {
entry:
  br label %each
each:
  %input = phi i64 [0, %entry], [%next, %one], [%next, %counts]
  %common = phi i64 [1, %entry], [%common, %one], [%size, %counts]
  %set = phi i64 [0, %entry], [%set, %one], [%larger, %counts]
  %more = icmp ult i64 %input, %n
  br i1 %more, label %one, label %done
one:
  %next = add i64 %input, 1
  %size = call i64 @size(ptr %inputs, i64 %input, i64 %axis)
  %is_one = icmp eq i64 %size, 1
  br i1 %is_one, label %each, label %counts
counts:
  %bit = shl i64 1, %input
  %larger = or i64 %set, %bit
  %is_first = icmp eq i64 %set, 0
  %is_same = icmp eq i64 %common, %size
  %fits = or i1 %is_first, %is_same
  br i1 %fits, label %each, label %done
done:
  %found = phi i64 [%common, %each], [-1, %counts]
  %half = insertvalue {i64, i64} poison, i64 %found, 0
  %both = insertvalue {i64, i64} %half, i64 %set, 1
  ret {i64, i64} %both
}

; Adds an axis to a dimension of the plan, which is new if its size is still 0. %spans holds how many elements of each
; input lie within the axes so far.
define internal void @extend(ptr %plan, ptr %spans, i64 %n, i64 %dimension, i64 %size, i64 %set) {
entry:
  %column = add i64 %dimension, 1
  %sizes = getelementptr i64, ptr %plan, i64 $SIZES
  %old = call i64 @get(ptr %sizes, i64 %dimension)
  %is_new = icmp eq i64 %old, 0
  %product = mul i64 %old, %size
  %whole = select i1 %is_new, i64 %size, i64 %product
  call void @put(ptr %sizes, i64 %dimension, i64 %whole)
  br label %each
each:
  %input = phi i64 [0, %entry], [%next, %one], [%next, %moves], [%next, %begins]
  %more = icmp ult i64 %input, %n
  br i1 %more, label %one, label %done
one:
  %next = add i64 %input, 1
  %shifted = lshr i64 %set, %input
  %is_in = trunc i64 %shifted to i1
  br i1 %is_in, label %moves, label %each
moves:
  %span = call i64 @get(ptr %spans, i64 %input)
  %wider = mul i64 %span, %size
  call void @put(ptr %spans, i64 %input, i64 %wider)
  br i1 %is_new, label %begins, label %each
begins:
  %row = call ptr @row(ptr %plan, i64 %input)
  call void @put(ptr %row, i64 %column, i64 %span)
  br label %each
done:
  ret void
}

; The result may take the memory of an input of its own type and size, since each element is read before it is written.
define internal ptr @allocate(ptr %context, i64 %count, i64 %bytes, ptr %spans, ptr %inputs, i64 %n) {
entry:
  %candidates = alloca i32, i64 %n
  br label %each
each:
  %input = phi i64 [0, %entry], [%next, %one]
  %found = phi i32 [0, %entry], [%found.next, %one]
  %more = icmp ult i64 %input, %n
  br i1 %more, label %one, label %done
one:
  %position.at = getelementptr %Input, ptr %inputs, i64 %input, i32 2
  %position = load i32, ptr %position.at
  %candidate = getelementptr i32, ptr %candidates, i32 %found
  store i32 %position, ptr %candidate
  %span = call i64 @get(ptr %spans, i64 %input)
  %has_type = icmp sge i32 %position, 0
  %has_size = icmp eq i64 %span, %count
  %serves = and i1 %has_type, %has_size
  %step = zext i1 %serves to i32
  %found.next = add i32 %found, %step
  %next = add i64 %input, 1
  br label %each
done:
  %memory = call ptr @_mlir_ciface_tf_alloc(ptr %context, i64 %count, i64 %bytes, i32 0, i32 %found, ptr %candidates)
  ret ptr %memory
}

; Takes a plan of zeros. Gives the number of elements to compute, which is 0 after an error.
define internal i64 @plan(ptr %plan, ptr %result, i64 %bytes, ptr %context, ptr %inputs, i64 %n) uwtable {
entry:
  %spans = alloca i64, i64 %n
  %rank = call i64 @start(ptr %plan, ptr %spans, ptr %inputs, i64 %n)
  %twice = shl i64 %rank, 1
  %words = add i64 %twice, 3
  %descriptor = call ptr @calloc(i64 %words, i64 8)
  %half = insertvalue %Tensor poison, i64 %rank, 0
  %tensor = insertvalue %Tensor %half, ptr %descriptor, 1
  store %Tensor %tensor, ptr %result
  %has_none = icmp eq ptr %descriptor, null
  br i1 %has_none, label %fail, label %axes

; An axis of size 1 adds nothing to the plan. Neighbours along which the same inputs move become one dimension.
axes:
  %axis = phi i64 [0, %entry], [%next, %sized], [%next, %place], [%next, %add]
  %count = phi i64 [1, %entry], [%product, %sized], [%product, %place], [%product, %add]
  %used = phi i64 [0, %entry], [%used, %sized], [%now_used, %place], [%now_used, %add]
  %moving = phi i64 [0, %entry], [%moving, %sized], [%set, %place], [%set, %add]
  %more = icmp ult i64 %axis, %rank
  br i1 %more, label %one, label %shaped
one:
  %next = add i64 %axis, 1
  %both = call {i64, i64} @broadcast(ptr %inputs, i64 %n, i64 %axis)
  %size = extractvalue {i64, i64} %both, 0
  %set = extractvalue {i64, i64} %both, 1
  %disagree = icmp slt i64 %size, 0
  br i1 %disagree, label %fail, label %sized
sized:
  %stride.index = sub i64 %words, %next
  %size.index = sub i64 %stride.index, %rank
  call void @put(ptr %descriptor, i64 %size.index, i64 %size)
  call void @put(ptr %descriptor, i64 %stride.index, i64 %count)
  %product = call i64 @llvm.umul.fix.sat.i64(i64 %count, i64 %size, i32 0)
  %is_one = icmp eq i64 %size, 1
  br i1 %is_one, label %axes, label %place
place:
  %differs = icmp ne i64 %set, %moving
  %step = zext i1 %differs to i64
  %now_used = add i64 %used, %step
  %dimension = sub i64 %now_used, 1
  %has_room = icmp ult i64 %dimension, $DIMENSIONS
  br i1 %has_room, label %add, label %axes
add:
  call void @extend(ptr %plan, ptr %spans, i64 %n, i64 %dimension, i64 %size, i64 %set)
  br label %axes

shaped:
  %has_elements = icmp ne i64 %count, 0
  %is_deep = icmp ugt i64 %used, $DIMENSIONS
  %is_too_deep = and i1 %has_elements, %is_deep
  br i1 %is_too_deep, label %fail, label %measure
measure:
  %total = call i64 @llvm.umul.fix.sat.i64(i64 %count, i64 %bytes, i32 0)
  %is_too_large = icmp slt i64 %total, 0
  br i1 %is_too_large, label %fail, label %ask
ask:
  %memory = call ptr @allocate(ptr %context, i64 %count, i64 %bytes, ptr %spans, ptr %inputs, i64 %n)
  %is_null = icmp eq ptr %memory, null
  %is_refused = and i1 %is_null, %has_elements
  br i1 %is_refused, label %fail, label %done
done:
  %address = ptrtoint ptr %memory to i64
  %outermost = call i64 @llvm.usub.sat.i64(i64 %used, i64 1)
  call void @put(ptr %descriptor, i64 0, i64 %address)
  call void @put(ptr %descriptor, i64 1, i64 %address)
  call void @put(ptr %plan, i64 $OUTPUT, i64 %address)
  call void @put(ptr %plan, i64 $COUNT, i64 %count)
  call void @put(ptr %plan, i64 $OUTERMOST, i64 %outermost)
  ret i64 %count

; 3 is INVALID_ARGUMENT, and 8 is RESOURCE_EXHAUSTED.
fail:
  %code = phi i32 [3, %one], [3, %shaped], [8, %entry], [8, %measure], [8, %ask]
  %message = phi ptr [@unlike_shapes, %one], [@too_many_dimensions, %shaped],
      [@no_memory, %entry], [@no_memory, %measure], [@no_memory, %ask]
  store i64 0, ptr %result
  call void @_mlir_ciface_tf_report_error(ptr %context, i32 %code, ptr %message)
  ret i64 0
}
