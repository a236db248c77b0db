//! The entry of a module: the loop over a workgroup's waves. A call for each would cost as much as a short kernel.

use crate::calls::{WaveContext, status};
use rukh_exec::Shared;
use std::mem::offset_of;

/// A [`Region`](crate::calls::Region) around `@wave`, which LLVM inlines into it.
///
/// Without points to resume at, every wave starts afresh, so what is the same for all can be hoisted. Each call of
/// `@wave` runs `step` waves.
pub(super) fn region(has_points: bool, step: u32) -> String {
    let point = if has_points { "load i32, ptr %point.at".to_owned() } else { format!("add i32 {}, 0", status::START) };
    format!(
        "define i32 @region(ptr %shared, i32 %first, i32 %count, i32 %rounds, \
            ptr noalias %sites, ptr %lds, ptr noalias %all) #0 {{
entry:
  br label %round
round:
  %left = phi i32 [%rounds, %entry], [%fewer, %open]
  br label %next
next:
  %at = phi i32 [0, %round], [%following, %done]
  %before = phi i32 [0, %round], [%stops, %done]
  %position = zext i32 %at to i64
  %context = getelementptr [{size} x i8], ptr %all, i64 %position
  %point.at = getelementptr i8, ptr %context, i64 {point_offset}
  %point = {point}
  %has.finished = icmp eq i32 %point, {finished}
  br i1 %has.finished, label %done, label %run
run:
  %frame.at = getelementptr i8, ptr %context, i64 {frame_offset}
  %frame = load ptr, ptr %frame.at
  %wave = add i32 %first, %at
  %status = call i32 @wave(ptr %shared, i32 %wave, i32 %point, ptr %frame, ptr %sites, ptr %lds, ptr %context)
  store i32 %status, ptr %point.at
  %is.odd = trunc i32 %status to i1
  br i1 %is.odd, label %stopped, label %done
done:
  %stop = phi i32 [0, %next], [%status, %run]
  %stops = or i32 %before, %stop
  %following = add i32 %at, {step}
  %has.more = icmp ult i32 %following, %count
  br i1 %has.more, label %next, label %met
met:
  %any.waits = icmp uge i32 %stops, {first_point}
  %is.alone = icmp eq i32 %rounds, 1
  %may.open = select i1 %is.alone, i1 false, i1 %any.waits
  %opens = and i1 %may.open, {has_points}
  br i1 %opens, label %open, label %ended
open:
  %signalled = getelementptr i8, ptr %shared, i64 {signalled}
  store i32 0, ptr %signalled
  %fewer = sub i32 %left, 1
  %is.spent = icmp eq i32 %fewer, 0
  br i1 %is.spent, label %ended, label %round
ended:
  ret i32 %count
stopped:
  ret i32 %at
}}
",
        size = size_of::<WaveContext>(),
        point_offset = offset_of!(WaveContext, point),
        frame_offset = offset_of!(WaveContext, frame),
        finished = status::FINISHED,
        first_point = status::FIRST_POINT,
        signalled = offset_of!(Shared, signalled),
    )
}
