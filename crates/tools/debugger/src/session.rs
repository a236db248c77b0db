//! The breakpoints, and the run of the program that they apply to.

use anyhow::{Context, Result, anyhow, bail};
use rukh_report::debugging::{Answer, Breakpoint, Message, Question, Request, Resume, Settings, Shown, Spot, Stop};
use rukh_report::debugging::{line_of, messages};
use rustix::process::{Pid, Signal, kill_process_group};
use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{JoinHandle, spawn};
use tempfile::TempDir;

/// What `rukh run` is given.
#[derive(Clone, Default)]
pub struct Launch {
    pub flags: Vec<OsString>,
    /// With its arguments.
    pub program: Vec<OsString>,
    pub directory: Option<PathBuf>,
    pub environment: Vec<(String, String)>,
}

pub enum Event {
    Stopped,
    /// For the first time.
    Bound {
        number: u32,
        line: Option<u32>,
    },
    /// Its status, as a shell has it.
    Exited(i32),
    /// A line of the program, where its output is collected, and the name of the stream.
    Output(&'static str, String),
    /// `None` once the editor has gone.
    OfEditor(Option<serde_json::Value>),
    CtrlC,
}

pub enum Input {
    /// Each with the number of a process.
    Connected(usize, UnixStream),
    Said(usize, Message),
    Left(usize),
    Other(Event),
}

struct Run {
    group: Pid,
    processes: BTreeMap<usize, UnixStream>,
    _directory: TempDir,
}

pub struct Session {
    pub launch: Launch,
    pub settings: Settings,
    /// Each watchpoint's expression, by its number.
    pub watched: BTreeMap<u32, String>,
    /// The line of each breakpoint that some kernel has code for.
    pub bound: BTreeMap<u32, Option<u32>>,
    /// The process that has stopped, and where.
    pub stop: Option<(usize, Box<Stop>)>,
    /// The one that expressions are evaluated in.
    pub frame: usize,
    pub sender: Sender<Input>,
    collects_output: bool,
    last_number: u32,
    run: Option<Run>,
    inputs: Receiver<Input>,
    /// What came while an answer was awaited, or while another process had stopped.
    deferred: VecDeque<Input>,
}

fn listen(listener: &UnixListener, sender: &Sender<Input>) -> Option<()> {
    static PROCESSES: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    for socket in listener.incoming() {
        let socket = socket.ok()?;
        let number = PROCESSES.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        sender.send(Input::Connected(number, socket.try_clone().ok()?)).ok()?;
        let sender = sender.clone();
        spawn(move || {
            messages(socket).for_each(|message| _ = sender.send(Input::Said(number, message)));
            sender.send(Input::Left(number))
        });
    }
    Some(())
}

fn forward(name: &'static str, output: impl Read + Send + 'static, sender: Sender<Input>) -> JoinHandle<()> {
    spawn(move || {
        for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
            let _ = sender.send(Input::Other(Event::Output(name, format!("{}\n", String::from_utf8_lossy(&line)))));
        }
    })
}

impl Session {
    /// `collects_output` keeps the program from writing to this process's own streams.
    pub fn new(launch: Launch, collects_output: bool) -> Self {
        let (sender, inputs) = channel();
        Self {
            launch,
            settings: Settings::default(),
            watched: BTreeMap::new(),
            bound: BTreeMap::new(),
            stop: None,
            frame: 0,
            sender,
            collects_output,
            last_number: 0,
            run: None,
            inputs,
            deferred: VecDeque::new(),
        }
    }

    pub fn is_running(&self) -> bool {
        self.run.is_some()
    }

    /// An earlier run is ended first.
    pub fn start(&mut self) -> Result<()> {
        self.kill();
        if self.launch.program.is_empty() {
            bail!("no program was named");
        }
        let directory = tempfile::Builder::new().prefix("rukh-debug-").tempdir()?;
        let socket = directory.path().join("socket");
        let listener = UnixListener::bind(&socket).with_context(|| format!("cannot listen on {socket:?}"))?;
        let sender = self.sender.clone();
        spawn(move || listen(&listener, &sender));

        let mut command = Command::new(std::env::current_exe()?);
        command.arg("run").args(&self.launch.flags).arg("--").args(&self.launch.program);
        command.envs(self.launch.environment.iter().cloned()).env(rukh_settings::variable::DEBUGGER, &socket);
        // The commands come from the standard input, and Ctrl-C is for the debugger alone.
        command.stdin(Stdio::null()).process_group(0);
        self.launch.directory.iter().for_each(|directory| _ = command.current_dir(directory));
        if self.collects_output {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        let mut child = command.spawn().context("cannot start the program")?;
        let group = Pid::from_child(&child);
        let sender = self.sender.clone();
        let output = child.stdout.take().map(|output| forward("stdout", output, sender.clone()));
        let errors = child.stderr.take().map(|errors| forward("stderr", errors, sender.clone()));
        spawn(move || {
            output.into_iter().chain(errors).for_each(|thread| _ = thread.join());
            let status = child.wait().ok().and_then(|status| status.code().or(status.signal().map(|it| 128 + it)));
            sender.send(Input::Other(Event::Exited(status.unwrap_or(-1))))
        });
        self.run = Some(Run { group, processes: BTreeMap::new(), _directory: directory });
        Ok(())
    }

    pub fn kill(&mut self) {
        let Some(run) = &self.run else { return };
        let _ = kill_process_group(run.group, Signal::KILL);
        self.stop = None;
        let mut of_editor = Vec::new();
        while self.is_running() {
            if let Event::OfEditor(request) = self.next_event() {
                of_editor.push(Input::Other(Event::OfEditor(request)));
            }
        }
        self.deferred.extend(of_editor);
    }

    fn tell(&self, process: usize, request: &Request) {
        if let Some(mut socket) = self.run.as_ref().and_then(|run| run.processes.get(&process)) {
            // A process that has gone is about to be heard of.
            let _ = socket.write_all(&line_of(request));
        }
    }

    pub fn tell_all(&self, request: &Request) {
        self.run.iter().flat_map(|run| run.processes.keys()).for_each(|&process| self.tell(process, request));
    }

    fn configure(&mut self) {
        self.settings.watchpoints = self.watched.keys().copied().collect();
        self.tell_all(&Request::Configure(self.settings.clone()));
    }

    pub fn add_breakpoint(&mut self, spot: Spot, condition: Option<String>) -> u32 {
        self.last_number += 1;
        self.settings.breakpoints.push(Breakpoint { number: self.last_number, spot, condition });
        self.configure();
        self.last_number
    }

    /// Gives its number, and the value that it watches.
    pub fn add_watchpoint(&mut self, expression: &str) -> Result<(u32, Vec<Shown>)> {
        let number = self.last_number + 1;
        let value = self.values(Question::Watch { number, expression: expression.to_owned(), frame: self.frame })?;
        self.last_number = number;
        self.watched.insert(number, expression.to_owned());
        self.configure();
        Ok((number, value))
    }

    /// Breakpoints and watchpoints. Tells whether there was one.
    pub fn delete(&mut self, is_chosen: impl Fn(u32) -> bool) -> bool {
        let count = |session: &Self| session.settings.breakpoints.len() + session.watched.len();
        let before = count(self);
        self.settings.breakpoints.retain(|breakpoint| !is_chosen(breakpoint.number));
        self.watched.retain(|&number, _| !is_chosen(number));
        self.configure();
        count(self) < before
    }

    pub fn stopped(&self) -> Result<&Stop> {
        let why = if self.is_running() { "the program has not stopped" } else { "the program is not running" };
        self.stop.as_ref().map(|(_, stop)| &**stop).context(why)
    }

    pub fn resume(&mut self, how: Resume) -> Result<()> {
        self.stopped()?;
        self.stop.take().inspect(|(process, _)| self.tell(*process, &Request::Resume(how)));
        Ok(())
    }

    /// `None` if the question has chosen another thread.
    pub fn ask(&mut self, question: Question) -> Result<Option<Vec<Shown>>> {
        self.stopped()?;
        let process = self.stop.as_ref().map_or(0, |(process, _)| *process);
        self.tell(process, &Request::Ask(question));
        loop {
            match self.inputs.recv()? {
                Input::Said(_, Message::Answered(answer)) => match answer.map_err(|why| anyhow!(why))? {
                    Answer::Values(values) => return Ok(Some(values)),
                    Answer::Chosen(stop) => {
                        self.note_stop(process, stop);
                        return Ok(None);
                    }
                },
                Input::Left(left) if left == process => {
                    self.deferred.push_back(Input::Left(left));
                    bail!("the program has ended");
                }
                other => self.deferred.push_back(other),
            }
        }
    }

    pub fn values(&mut self, question: Question) -> Result<Vec<Shown>> {
        self.ask(question).map(Option::unwrap_or_default)
    }

    fn note_stop(&mut self, process: usize, stop: Box<Stop>) {
        if let Some(kernel) = stop.kernel.clone().filter(|_| stop.block_size.is_none() && stop.block.is_some()) {
            self.settings.stepped_kernels.push(kernel);
        }
        self.frame = stop.user_frame();
        self.stop = Some((process, stop));
    }

    fn next_input(&mut self) -> Input {
        let has_to_wait = |input: &Input| self.stop.is_some() && matches!(input, Input::Said(_, Message::Stopped(_)));
        loop {
            let ready = self.deferred.iter().position(|input| !has_to_wait(input));
            if let Some(input) = ready.and_then(|at| self.deferred.remove(at)) {
                return input;
            }
            self.deferred.push_back(self.inputs.recv().expect("the session itself has a sender"));
        }
    }

    /// Waits for it.
    pub fn next_event(&mut self) -> Event {
        loop {
            let input = self.next_input();
            let is_connected = |process| self.run.as_ref().is_some_and(|run| run.processes.contains_key(&process));
            match input {
                Input::Connected(process, socket) => {
                    self.run.as_mut().map(|run| run.processes.insert(process, socket));
                    self.tell(process, &Request::Configure(self.settings.clone()));
                }
                Input::Said(process, Message::Stopped(stop)) if is_connected(process) => {
                    self.note_stop(process, stop);
                    return Event::Stopped;
                }
                Input::Said(_, Message::Bound { number, line }) if !self.bound.contains_key(&number) => {
                    self.bound.insert(number, line);
                    return Event::Bound { number, line };
                }
                Input::Said(..) => {}
                Input::Left(process) => _ = self.stop.take_if(|(stopped, _)| *stopped == process),
                Input::Other(Event::Exited(status)) => {
                    self.run = None;
                    self.stop = None;
                    // Their addresses were that run's.
                    self.watched.clear();
                    self.configure();
                    return Event::Exited(status);
                }
                Input::Other(event) => return event,
            }
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        // A process that outlives the run ends when its socket does.
        self.processes.values().for_each(|socket| _ = socket.shutdown(std::net::Shutdown::Both));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.kill();
    }
}
