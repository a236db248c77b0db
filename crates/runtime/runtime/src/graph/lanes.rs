//! Spreads the steps of one launch of a graph over a few streams, so that its branches run side by side.

use crate::Result;
use rukh_device::{Device, Platform, Point, Stream, Work};
use rukh_settings::Checks;
use std::sync::Arc;

/// How many branches of a graph run side by side on a device.
const MOST_LANES: usize = 8;

struct Lane {
    stream: Arc<Stream>,
    /// The last step that it was given.
    last_step: Option<usize>,
}

/// The first lane is the program's stream. Steps are numbered in the order in which they are finished.
pub(super) struct Lanes {
    platform: &'static Platform,
    start: Point,
    lanes: Vec<Lane>,
    /// Where each step ends.
    ends: Vec<Point>,
    /// What all further steps come after.
    pub floor: Option<Point>,
}

impl Lanes {
    pub fn new(platform: &'static Platform, stream: &Arc<Stream>) -> Result<Self> {
        let start = platform.submit(stream, Work::instant(|| ()))?;
        let lanes = vec![Lane { stream: stream.clone(), last_step: None }];
        Ok(Self { platform, start, lanes, ends: Vec::new(), floor: None })
    }

    /// A stream of the device that has come after the steps of this sorted list. A chain of steps stays in one.
    pub fn choose(&mut self, device: &Arc<Device>, dependencies: &[usize]) -> Arc<Stream> {
        let fitting = || self.lanes.iter().filter(|lane| lane.stream.device.index == device.index);
        let is_free = |lane: &&Lane| lane.last_step.is_none_or(|last| dependencies.binary_search(&last).is_ok());
        let oldest = || fitting().min_by_key(|lane| lane.last_step).filter(|_| fitting().count() >= MOST_LANES);
        let stream = match fitting().find(is_free).or_else(oldest) {
            Some(lane) => lane.stream.clone(),
            None => self.add_lane(device),
        };
        for end in dependencies.iter().map(|&earlier| &self.ends[earlier]).chain(&self.floor) {
            // The race check must know of each dependency.
            if !end.is_in(&stream) && (!end.is_reached() || Checks::chosen().race) {
                self.platform.submit_anyway(&stream, Work::wait(end.clone()));
            }
        }
        stream
    }

    fn add_lane(&mut self, device: &Arc<Device>) -> Arc<Stream> {
        let stream = Stream::new(device.clone(), false, self.lanes[0].stream.priority);
        self.platform.submit_anyway(&stream, Work::wait(self.start.clone()));
        self.lanes.push(Lane { stream: stream.clone(), last_step: None });
        stream
    }

    /// The next step has been submitted to this stream.
    pub fn finish_step(&mut self, stream: &Arc<Stream>) {
        if let Some(lane) = self.lanes.iter_mut().find(|lane| lane.stream.id == stream.id) {
            lane.last_step = Some(self.ends.len());
        }
        self.ends.push(Point::end_of(stream));
    }

    /// Makes the program's stream wait for all the others.
    pub fn join(&self) {
        for lane in &self.lanes[1..] {
            self.platform.submit_anyway(&self.lanes[0].stream, Work::wait(Point::end_of(&lane.stream)));
        }
    }
}
