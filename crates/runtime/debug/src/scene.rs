//! A workgroup that has stopped, and the answers to questions about it.

use crate::Result;
use crate::evaluate::Evaluator;
use crate::expression::parse;
use crate::stepping::{Control, Event, WantedBlock, Watchpoint, Wishes};
use crate::thread::Thread;
use crate::value::Data;
use rukh_check::thread_id;
use rukh_device::Debuggee;
use rukh_exec::{Workgroup, locate};
use rukh_ir::Space;
use rukh_isa::Operand;
use rukh_object::debug_info::DebugInfo;
use rukh_report::debugging::{Answer, Id, Question, Shown, Stop};
use std::cell::RefCell;

const MOST_WATCHED_BYTES: u64 = 4096;
const UNSTARTED: &str = "has not started";
const FINISHED: &str = "has finished";

pub struct Scene<'s> {
    pub launch: &'s Debuggee,
    pub info: &'s DebugInfo,
    pub group: &'s mut Workgroup,
    pub control: &'s Control,
    pub wishes: &'s mut Wishes,
    pub event: Event,
    /// The chosen thread's wave and lane.
    pub chosen: [u32; 2],
    /// The wave that has caused the stop.
    pub culprit: u32,
}

fn text_of([x, y, z]: Id) -> String {
    format!("({x}, {y}, {z})")
}

/// Its number in the order in which x changes first. `None` if it is outside.
fn number_of(id: Id, size: Id) -> Option<u64> {
    let is_inside = id.iter().zip(size).all(|(&at, along)| at < along);
    is_inside
        .then(|| id.into_iter().zip(size).rfold(0, |number, (at, along)| number * u64::from(along) + u64::from(at)))
}

impl Scene<'_> {
    fn thread(&mut self, [wave, lane]: [u32; 2]) -> Thread<'_> {
        Thread {
            kernel: &self.launch.kernel,
            info: self.info,
            wave: &self.group.waves[wave as usize],
            callers: &self.control.waves[wave as usize].callers,
            lane,
            shared: RefCell::new(&mut self.group.shared),
        }
    }

    /// Why the wave is not where the workgroup has stopped.
    fn absence(&self, wave: u32) -> Option<&'static str> {
        let state = &self.group.waves[wave as usize];
        match state.blocked {
            _ if wave == self.culprit || self.control.waves[wave as usize].parked.is_some() => None,
            _ if state.pc.is_none() => Some(UNSTARTED),
            Some(rukh_exec::Stop::Finished) => Some(FINISHED),
            Some(_) => Some("waits at a barrier"),
            None => Some("is elsewhere"),
        }
    }

    pub fn stop(&mut self) -> Box<Stop> {
        let inputs = self.group.shared.inputs;
        let Event { reason, remark, .. } = self.event.clone();
        let absence = self.absence(self.chosen[0]).map(|how| format!("its wave {how}"));
        let thread = self.thread(self.chosen);
        let inactivity =
            (!thread.is_active()).then(|| "the thread is inactive: its wave runs this for others".to_owned());
        let instruction = thread.kernel.code().decode(thread.pc()).ok();
        Box::new(Stop {
            reason,
            remark: absence.or(inactivity).or(remark),
            kernel: Some(thread.kernel.name().to_owned()),
            block: Some(inputs.group_id),
            thread: Some(thread.id()),
            block_size: Some(inputs.group_size),
            frames: thread.frames().map(|frame| frame.source).collect(),
            instruction: instruction.map(|instruction| format!("{:#x}: {instruction}", thread.pc())),
        })
    }

    fn in_frame<T>(
        &mut self,
        thread: [u32; 2],
        number: usize,
        ask: impl FnOnce(&Evaluator<'_>) -> Result<T>,
    ) -> Result<T> {
        if let Some(how @ (UNSTARTED | FINISHED)) = self.absence(thread[0]) {
            return Err(format!("the thread's wave {how}; a breakpoint with a condition on threadIdx stops it"));
        }
        let groups = self.launch.groups;
        let thread = self.thread(thread);
        let frame = &thread.frames().nth(number).ok_or_else(|| format!("there is no frame {number}"))?;
        ask(&Evaluator { frame, groups })
    }

    fn value(&mut self, thread: [u32; 2], text: &str, frame: usize) -> Result<Shown> {
        let expression = parse(text)?;
        self.in_frame(thread, frame, |it| {
            Ok(it.frame.thread.shown(text.to_owned(), text.to_owned(), &it.value(&expression)?))
        })
    }

    pub fn answer(&mut self, question: Question) -> Result<Answer> {
        let values = match question {
            Question::ChooseThread(id) => return self.choose_thread(id),
            Question::ChooseBlock(id) => return self.choose_block(id),
            Question::Value { expression, frame } => vec![self.value(self.chosen, &expression, frame)?],
            Question::Parts { expression, frame } => self.in_frame(self.chosen, frame, |it| {
                it.frame.thread.parts(&expression, &it.value(&parse(&expression)?)?)
            })?,
            Question::Lanes { expression, frame } => self.lanes(&expression, frame)?,
            Question::Locals { frame } => self.in_frame(self.chosen, frame, |it| Ok(variables(it, false)))?,
            Question::Arguments { frame } => self.in_frame(self.chosen, frame, |it| Ok(variables(it, true)))?,
            Question::Registers => self.in_frame(self.chosen, 0, |it| Ok(registers(it)))?,
            Question::Waves => self.waves(),
            Question::Watch { number, expression, frame } => vec![self.watch(number, &expression, frame)?],
        };
        Ok(Answer::Values(values))
    }

    fn choose_thread(&mut self, id: Id) -> Result<Answer> {
        let size = self.group.shared.inputs.group_size;
        let outside = || format!("there is no thread {} in a block of {}", text_of(id), text_of(size));
        let number = number_of(id, size).ok_or_else(outside)? as u32;
        let lanes = self.group.shared.header.lanes;
        self.chosen = [number / lanes, number % lanes];
        self.wishes.favourite = number;
        Ok(Answer::Chosen(self.stop()))
    }

    fn choose_block(&mut self, block: Id) -> Result<Answer> {
        let groups = self.launch.groups;
        let outside = || format!("there is no block {} in a grid of {}", text_of(block), text_of(groups));
        let number = number_of(block, groups).ok_or_else(outside)?;
        let own = self.group.shared.inputs.group_id;
        if block == own {
            return Ok(Answer::Chosen(self.stop()));
        }
        if Some(number) < number_of(own, groups) {
            return Err(format!("block {} has had its turn; run again, with a condition on blockIdx", text_of(block)));
        }
        let pc = self.thread([self.culprit, 0]).pc();
        self.wishes.wanted_block = Some(WantedBlock { launch: self.launch.serial, block, pc });
        Ok(Answer::Values(Vec::new()))
    }

    fn lanes(&mut self, expression: &str, frame: usize) -> Result<Vec<Shown>> {
        let [wave, _] = self.chosen;
        let lanes = self.group.shared.header.lanes;
        let threads = self.group.shared.inputs.group_size.iter().product::<u32>();
        self.value(self.chosen, expression, frame)?;
        let of_lane = |lane| {
            let shown =
                self.value([wave, lane], expression, frame).unwrap_or_else(|text| Shown { text, ..Shown::default() });
            let thread = self.thread([wave, lane]);
            let name = format!("thread {}{}", text_of(thread.id()), if thread.is_active() { "" } else { ", inactive" });
            Shown { name, expression: None, ..shown }
        };
        Ok((0..lanes.min(threads - wave * lanes)).map(of_lane).collect())
    }

    fn waves(&mut self) -> Vec<Shown> {
        let size = self.group.shared.inputs.group_size;
        let lanes = self.group.shared.header.lanes;
        let count = self.group.active_waves().len() as u32;
        let of_wave = |wave| {
            let state = self.absence(wave).unwrap_or("has stopped");
            let thread = self.thread([wave, 0]);
            let line = thread
                .user_frame()
                .and_then(|frame| frame.source.line)
                .filter(|_| ![UNSTARTED, FINISHED].contains(&state));
            let name = format!("wave {wave}, from thread {}", text_of(thread_id(wave * lanes, size)));
            Shown {
                name,
                text: line.map_or(state.to_owned(), |line| format!("{state}, at line {line}")),
                ..Shown::default()
            }
        };
        (0..count).map(of_wave).collect()
    }

    fn watch(&mut self, number: u32, text: &str, frame: usize) -> Result<Shown> {
        let value = self.in_frame(self.chosen, frame, |it| it.value(&parse(text)?))?;
        let size = self.info.size_of(&value.ty);
        let start = match value.data {
            _ if size > MOST_WATCHED_BYTES => {
                return Err(format!("a watchpoint covers at most {MOST_WATCHED_BYTES} bytes"));
            }
            Data::At(address) if locate(Space::Flat, address).0 != Space::Private => address,
            _ => return Err(format!("`{text}` is not in global or shared memory")),
        };
        let is_shared = locate(Space::Flat, start).0 == Space::Lds;
        self.wishes.watchpoints.push(Watchpoint {
            number,
            bytes: start..start.saturating_add(size),
            ty: value.ty,
            kernel: self.launch.kernel.clone(),
            owner: is_shared.then_some((self.launch.serial, self.group.shared.inputs.group_id)),
            value: None,
        });
        self.value(self.chosen, text, frame)
    }
}

/// Those of inner blocks come first.
fn variables(evaluator: &Evaluator<'_>, are_parameters: bool) -> Vec<Shown> {
    let all = evaluator.frame.scopes.iter().rev().flat_map(|scope| &scope.variables);
    let shown = |it: &rukh_object::debug_info::Variable| {
        evaluator.frame.thread.shown(it.name.clone(), it.name.clone(), &evaluator.variable(it))
    };
    all.filter(|variable| variable.is_parameter == are_parameters).map(shown).collect()
}

/// The vector registers have the chosen thread's words.
fn registers(evaluator: &Evaluator<'_>) -> Vec<Shown> {
    let numbered = |(letter, count): (char, u16)| (0..count).map(move |number| format!("{letter}{number}"));
    let all = [('v', 256), ('a', 256), ('s', Operand::VCC)].into_iter().flat_map(numbered);
    let shown = |name: String| {
        let word = evaluator.register(&name)?;
        Some(Shown { name, text: format!("{word:#x}"), ..Shown::default() })
    };
    ["pc", "exec", "vcc", "scc", "m0"].map(str::to_owned).into_iter().chain(all).filter_map(shown).collect()
}
