//! The Debug Adapter Protocol, on the standard input and output. Its threads are those of the stopped workgroup.

use crate::commands::{Effect, execute, id_text, joined, split};
use crate::session::{Event, Input, Launch, Session};
use anyhow::{Context, Result, bail};
use rukh_report::debugging::{Id, Question, Reason, Request, Shown, Spot};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::path::Path;

const LONGEST_MESSAGE: u64 = 16 << 20;
/// A frame's id holds its thread's id, and its own number below this.
const FRAMES_PER_THREAD: u64 = 1 << 12;

/// What a reference to variables stands for.
#[derive(Clone)]
enum Variables {
    Arguments,
    Locals,
    Registers,
    PartsOf(String),
}

struct Adapter {
    session: Session,
    sequence: u64,
    /// Each with its frame's id. A reference counts them from 1, and lasts until the program goes on.
    references: Vec<(u64, Variables)>,
    /// The numbers of the breakpoints that one request replaces together, by their file or their kind.
    groups: BTreeMap<String, Vec<u32>>,
    is_launched: bool,
    is_configured: bool,
    /// A typed command has chosen the thread, and the editor's frames are still another's.
    is_thread_typed: bool,
    /// They follow the response to the present request.
    events: Vec<(&'static str, Value)>,
}

/// `None` at the end of the input, or if that is not the protocol.
fn read_message(input: &mut impl BufRead) -> Option<Value> {
    let mut length = None;
    loop {
        let mut line = String::new();
        input.take(LONGEST_MESSAGE).read_line(&mut line).ok().filter(|&count| count > 0)?;
        match line.trim().split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => length = value.trim().parse().ok(),
            Some(_) => {}
            None => return serde_json::from_reader(input.take(length.filter(|&it| it <= LONGEST_MESSAGE)?)).ok(),
        }
    }
}

/// Tells whether the editor has said goodbye.
pub fn serve(launch: Launch) -> Result<bool> {
    let session = Session::new(launch, true);
    let sender = session.sender.clone();
    std::thread::spawn(move || {
        let mut input = std::io::stdin().lock();
        let requests = std::iter::from_fn(|| read_message(&mut input)).map(Some);
        requests.chain([None]).try_for_each(|request| sender.send(Input::Other(Event::OfEditor(request))))
    });
    let mut adapter = Adapter {
        session,
        sequence: 0,
        references: Vec::new(),
        groups: BTreeMap::new(),
        is_launched: false,
        is_configured: false,
        is_thread_typed: false,
        events: Vec::new(),
    };
    loop {
        match adapter.session.next_event() {
            Event::OfEditor(None) => return Ok(false),
            Event::OfEditor(Some(request)) => {
                adapter.respond(&request)?;
                if request["command"] == "disconnect" {
                    return Ok(true);
                }
            }
            event => adapter.announce(event),
        }
        for (event, body) in std::mem::take(&mut adapter.events) {
            adapter.send(json!({"type": "event", "event": event, "body": body}))?;
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

impl Adapter {
    fn send(&mut self, mut message: Value) -> Result<()> {
        self.sequence += 1;
        message["seq"] = self.sequence.into();
        let text = message.to_string();
        rukh_report::terminal::print(format!("Content-Length: {}\r\n\r\n{text}", text.len())).context("cannot print")
    }

    fn respond(&mut self, request: &Value) -> Result<()> {
        let outcome = self.handle(request["command"].as_str().unwrap_or_default(), &request["arguments"]);
        let mut response = json!({
            "type": "response",
            "request_seq": request["seq"],
            "command": request["command"],
            "success": outcome.is_ok(),
        });
        match outcome {
            Ok(body) => response["body"] = body,
            Err(error) => response["message"] = format!("{error:#}").into(),
        }
        self.send(response)
    }

    fn announce(&mut self, event: Event) {
        match event {
            Event::Stopped => self.announce_stop(),
            Event::Bound { number, line } => {
                let breakpoint = json!({"id": number, "verified": true, "line": line});
                self.events.push(("breakpoint", json!({"reason": "changed", "breakpoint": breakpoint})));
            }
            Event::Exited(status) => {
                self.events.extend([("exited", json!({"exitCode": status})), ("terminated", json!({}))])
            }
            Event::Output(category, output) => {
                self.events.push(("output", json!({"category": category, "output": output})))
            }
            Event::OfEditor(_) | Event::CtrlC => {}
        }
    }

    fn announce_stop(&mut self) {
        let Ok(stop) = self.session.stopped() else { return };
        let (reason, number, detail) = match &stop.reason {
            Reason::Breakpoint(number) => ("breakpoint", Some(number), None),
            Reason::Watchpoint { number, old, new } => {
                ("data breakpoint", Some(number), Some(format!("from {old} to {new}")))
            }
            Reason::Step => ("step", None, None),
            Reason::Finding(message) => ("exception", None, Some(message.clone())),
            Reason::Interrupt => ("pause", None, None),
        };
        let body = json!({
            "reason": reason,
            "threadId": self.chosen_thread(),
            "allThreadsStopped": true,
            "hitBreakpointIds": Vec::from_iter(number),
            "text": detail.or(stop.remark.clone()).unwrap_or_default(),
        });
        self.references.clear();
        self.events.push(("stopped", body));
    }

    /// In the order of their ids, which count from 1. Empty if none can be looked at.
    fn threads(&self) -> Vec<Id> {
        let [width, height, depth] = self.session.stopped().ok().and_then(|stop| stop.block_size).unwrap_or_default();
        (0..width * height * depth).map(|at| [at % width, at / width % height, at / width / height]).collect()
    }

    fn chosen_thread(&self) -> u64 {
        let chosen = self.session.stopped().ok().and_then(|stop| stop.thread);
        self.threads().into_iter().position(|thread| Some(thread) == chosen).unwrap_or(0) as u64 + 1
    }

    fn choose_thread(&mut self, id: Option<u64>) -> Result<()> {
        let Some(id) = id.filter(|&id| id != self.chosen_thread()) else { return Ok(()) };
        let thread = *self.threads().get(id.wrapping_sub(1) as usize).context("there is no such thread")?;
        self.session.ask(Question::ChooseThread(thread)).map(drop)
    }

    /// Gives the frame's number.
    fn choose_frame(&mut self, id: Option<u64>) -> Result<usize> {
        if let Some(id) = id.filter(|_| !self.is_thread_typed) {
            self.choose_thread(Some(id / FRAMES_PER_THREAD))?;
            self.session.frame = (id % FRAMES_PER_THREAD) as usize;
        }
        Ok(self.session.frame)
    }

    fn reference(&mut self, variables: Variables) -> usize {
        self.references.push((self.chosen_thread() * FRAMES_PER_THREAD + self.session.frame as u64, variables));
        self.references.len()
    }

    fn variable(&mut self, Shown { name, text, ty, expression }: Shown) -> Value {
        let reference = expression.map_or(0, |expression| self.reference(Variables::PartsOf(expression)));
        json!({"name": name, "value": text, "type": ty, "variablesReference": reference})
    }

    fn handle(&mut self, command: &str, arguments: &Value) -> Result<Value> {
        match command {
            "initialize" => {
                self.events.push(("initialized", json!({})));
                Ok(json!({
                    "supportsConfigurationDoneRequest": true,
                    "supportsConditionalBreakpoints": true,
                    "supportsFunctionBreakpoints": true,
                    "supportsDataBreakpoints": true,
                    "supportsEvaluateForHovers": true,
                    "supportsSteppingGranularity": true,
                    "supportsTerminateRequest": true,
                }))
            }
            "launch" | "configurationDone" => self.prepare(command == "launch", arguments),
            "setBreakpoints" | "setFunctionBreakpoints" | "setDataBreakpoints" => {
                self.set_breakpoints(command, arguments)
            }
            "setExceptionBreakpoints" => Ok(json!({})),
            "dataBreakpointInfo" => {
                let name = arguments["name"].as_str().unwrap_or_default();
                let expression = match self.referenced(arguments) {
                    Some((_, Variables::PartsOf(whole))) if name == "*" => format!("*({whole})"),
                    Some((_, Variables::PartsOf(whole))) if name.starts_with('[') => format!("({whole}){name}"),
                    Some((_, Variables::PartsOf(whole))) => format!("({whole}).{name}"),
                    _ => name.to_owned(),
                };
                Ok(json!({"dataId": expression, "description": expression, "accessTypes": ["write"]}))
            }
            "threads" => Ok(self.list_threads()),
            "stackTrace" => self.stack_trace(arguments),
            "scopes" => {
                self.choose_frame(arguments["frameId"].as_u64())?;
                let scopes = [
                    ("Locals", Variables::Locals),
                    ("Arguments", Variables::Arguments),
                    ("Registers", Variables::Registers),
                ];
                let scope =
                    |(name, it)| json!({"name": name, "variablesReference": self.reference(it), "expensive": false});
                Ok(json!({"scopes": scopes.map(scope)}))
            }
            "variables" => self.variables(arguments),
            "evaluate" => self.evaluate(arguments),
            "continue" | "next" | "stepIn" | "stepOut" => {
                let line = match command {
                    "continue" => command,
                    _ if arguments["granularity"] == "instruction" => "stepi",
                    "stepIn" => "step",
                    "stepOut" => "finish",
                    _ => command,
                };
                self.choose_thread(arguments["threadId"].as_u64())?;
                self.is_thread_typed = false;
                execute(&mut self.session, line).map(|_| json!({"allThreadsContinued": true}))
            }
            "pause" => {
                self.session.tell_all(&Request::Interrupt);
                Ok(json!({}))
            }
            "terminate" | "disconnect" => {
                self.session.kill();
                self.events.push(("terminated", json!({})));
                Ok(json!({}))
            }
            _ => bail!("rukh has no request `{command}`"),
        }
    }

    /// The program starts once it is named and its breakpoints are set, in either order.
    fn prepare(&mut self, is_launch: bool, arguments: &Value) -> Result<Value> {
        let launch = &mut self.session.launch;
        let words =
            |name: &str| list(&arguments[name]).iter().filter_map(Value::as_str).map(Into::into).collect::<Vec<_>>();
        if let Some(program) = text(&arguments["program"]) {
            launch.program = vec![program.into()];
        }
        launch.program.extend(words("args"));
        launch.flags.extend(words("rukhFlags"));
        launch.directory = text(&arguments["cwd"]).map(Into::into).or(launch.directory.take());
        let variables = arguments["env"].as_object().into_iter().flatten();
        launch
            .environment
            .extend(variables.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))));
        *if is_launch { &mut self.is_launched } else { &mut self.is_configured } = true;
        if self.is_launched && self.is_configured {
            self.session.start()?;
        }
        Ok(json!({}))
    }

    fn set_breakpoints(&mut self, command: &str, arguments: &Value) -> Result<Value> {
        let file = text(&arguments["source"]["path"]).or_else(|| text(&arguments["source"]["name"]));
        let group = file.clone().unwrap_or_else(|| command.to_owned());
        let old = self.groups.remove(&group).unwrap_or_default();
        self.session.delete(|number| old.contains(&number));
        let mut results = Vec::new();
        for wanted in list(&arguments["breakpoints"]) {
            let condition = text(&wanted["condition"]);
            let line = wanted["line"].as_u64().and_then(|line| line.try_into().ok());
            let added = match (text(&wanted["dataId"]), text(&wanted["name"]), line) {
                (Some(expression), ..) => self.session.add_watchpoint(&expression).map(|(number, _)| number),
                (_, Some(name), _) => Ok(self.session.add_breakpoint(Spot::Function(name), condition)),
                (.., Some(line)) => Ok(self.session.add_breakpoint(Spot::Line { file: file.clone(), line }, condition)),
                _ => bail!("a breakpoint needs a line or a name"),
            };
            self.groups.entry(group.clone()).or_default().extend(added.as_ref().ok());
            results.push(match added {
                Ok(number) => json!({"id": number, "verified": true, "line": line}),
                Err(error) => json!({"verified": false, "message": error.to_string()}),
            });
        }
        Ok(json!({"breakpoints": results}))
    }

    fn list_threads(&self) -> Value {
        let block = self.session.stopped().ok().and_then(|stop| stop.block).unwrap_or_default();
        let name = |thread| format!("block {}, thread {}", id_text(block), id_text(thread));
        let mut names: Vec<_> = self.threads().into_iter().map(name).collect();
        if names.is_empty() {
            names.push("the program".to_owned());
        }
        let threads = names.into_iter().zip(1..).map(|(name, id)| json!({"id": id, "name": name}));
        json!({"threads": Value::from_iter(threads)})
    }

    fn stack_trace(&mut self, arguments: &Value) -> Result<Value> {
        self.choose_thread(arguments["threadId"].as_u64())?;
        self.is_thread_typed = false;
        let first_id = self.chosen_thread() * FRAMES_PER_THREAD;
        let stop = self.session.stopped()?;
        let frames = stop.frames.iter().zip(first_id..first_id + FRAMES_PER_THREAD).skip(stop.user_frame());
        let frames = frames.map(|(frame, id)| {
            let source = |path| json!({"name": Path::new(path).file_name().and_then(|it| it.to_str()), "path": path});
            json!({
                "id": id,
                "name": frame.function.as_deref().unwrap_or("?"),
                "source": frame.file.as_ref().map(source),
                "line": frame.line.unwrap_or(0),
                "column": frame.column.unwrap_or(0),
            })
        });
        let total = frames.clone().count();
        let start = arguments["startFrame"].as_u64().unwrap_or(0) as usize;
        let most = arguments["levels"].as_u64().filter(|&levels| levels > 0).map_or(total, |levels| levels as usize);
        Ok(json!({"stackFrames": Value::from_iter(frames.skip(start).take(most)), "totalFrames": total}))
    }

    fn referenced(&self, arguments: &Value) -> Option<(u64, Variables)> {
        self.references.get(arguments["variablesReference"].as_u64()?.checked_sub(1)? as usize).cloned()
    }

    fn variables(&mut self, arguments: &Value) -> Result<Value> {
        let (frame, variables) = self.referenced(arguments).context("those variables are out of date")?;
        let frame = self.choose_frame(Some(frame))?;
        let values = self.session.values(match variables {
            Variables::Arguments => Question::Arguments { frame },
            Variables::Locals => Question::Locals { frame },
            Variables::Registers => Question::Registers,
            Variables::PartsOf(expression) => Question::Parts { expression, frame },
        })?;
        Ok(json!({"variables": Value::from_iter(values.into_iter().map(|shown| self.variable(shown)))}))
    }

    /// The editor's console takes commands too, by their full names, since a short one may be a variable's.
    fn evaluate(&mut self, arguments: &Value) -> Result<Value> {
        let frame = self.choose_frame(arguments["frameId"].as_u64())?;
        let expression = arguments["expression"].as_str().unwrap_or_default().trim();
        let command =
            split(expression).filter(|(name, _)| expression.starts_with(name) && arguments["context"] == "repl");
        let Some((name, _)) = command else {
            let values = self.session.values(Question::Value { expression: expression.to_owned(), frame })?;
            let variable = self.variable(values.into_iter().next().unwrap_or_default());
            return Ok(json!({
                "result": variable["value"],
                "type": variable["type"],
                "variablesReference": variable["variablesReference"],
            }));
        };
        let lines = match execute(&mut self.session, expression)? {
            Effect::Lines(lines) => lines,
            Effect::Resumed(_) => {
                self.events.push(("continued", json!({"threadId": 1, "allThreadsContinued": true})));
                Vec::new()
            }
            Effect::Quit => bail!("the editor ends the session"),
        };
        if name == "thread" {
            self.is_thread_typed = true;
            self.announce_stop();
        }
        Ok(json!({"result": joined(&lines).trim_end(), "variablesReference": 0}))
    }
}
