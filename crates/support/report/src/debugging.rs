//! What `rukh debug` and the programs under it say to each other. Each message is a line of JSON.

use crate::Frame;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader, Read};

pub type Id = [u32; 3];

#[derive(Clone, Serialize, Deserialize)]
pub enum Spot {
    /// The file may be the end of a path. Without one, the line is in the file of each kernel.
    Line {
        file: Option<String>,
        line: u32,
    },
    Function(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Breakpoint {
    pub number: u32,
    pub spot: Spot,
    pub condition: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub breakpoints: Vec<Breakpoint>,
    /// The numbers of those that have not been deleted.
    pub watchpoints: Vec<u32>,
    /// The kernels that are never to run compiled.
    pub stepped_kernels: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resume {
    Continue,
    Next,
    Step,
    Instruction,
    Finish,
}

/// For a program that has stopped. Frames count from the innermost.
#[derive(Serialize, Deserialize)]
pub enum Question {
    ChooseThread(Id),
    /// If that is another workgroup, it is chosen once it has come as far.
    ChooseBlock(Id),
    Value {
        expression: String,
        frame: usize,
    },
    /// The members, elements or target of a value.
    Parts {
        expression: String,
        frame: usize,
    },
    /// A value in each lane of the wave.
    Lanes {
        expression: String,
        frame: usize,
    },
    Locals {
        frame: usize,
    },
    Arguments {
        frame: usize,
    },
    Registers,
    Waves,
    Watch {
        number: u32,
        expression: String,
        frame: usize,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Configure(Settings),
    Interrupt,
    Resume(Resume),
    Ask(Question),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Shown {
    pub name: String,
    pub text: String,
    pub ty: String,
    /// What to ask for, if it has parts.
    pub expression: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Reason {
    Breakpoint(u32),
    Watchpoint { number: u32, old: String, new: String },
    Step,
    Finding(String),
    Interrupt,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stop {
    pub reason: Reason,
    pub remark: Option<String>,
    pub kernel: Option<String>,
    pub block: Option<Id>,
    pub thread: Option<Id>,
    /// `None` if the threads cannot be looked at.
    pub block_size: Option<Id>,
    pub frames: Vec<Frame>,
    pub instruction: Option<String>,
}

impl Stop {
    /// The number of the innermost frame that is not in a header of the system.
    pub fn user_frame(&self) -> usize {
        self.frames.iter().position(|frame| !frame.system).unwrap_or(0)
    }
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Values(Vec<Shown>),
    Chosen(Box<Stop>),
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Stopped(Box<Stop>),
    /// A breakpoint has code, at this line if there is one.
    Bound {
        number: u32,
        line: Option<u32>,
    },
    Answered(Result<Answer, String>),
}

pub fn line_of(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}

/// Until the other side has gone.
pub fn messages<T: DeserializeOwned>(from: impl Read) -> impl Iterator<Item = T> {
    BufReader::new(from).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
}
