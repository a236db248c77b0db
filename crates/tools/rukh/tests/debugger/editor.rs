//! A client of the Debug Adapter Protocol, which asks in the order that editors do.

use crate::support::{rukh, source};
use crate::{app, line};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

struct Editor {
    adapter: Child,
    input: BufReader<ChildStdout>,
    sequence: u64,
    /// Those that no one has waited for yet.
    events: Vec<Value>,
}

impl Editor {
    fn start() -> Self {
        let mut command = rukh();
        let mut adapter =
            command.args(["debug", "--dap"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let input = BufReader::new(adapter.stdout.take().unwrap());
        Self { adapter, input, sequence: 0, events: Vec::new() }
    }

    fn receive(&mut self) -> Value {
        let mut header = String::new();
        while !header.ends_with("\r\n\r\n") {
            assert!(self.input.read_line(&mut header).unwrap() > 0, "the adapter has gone: {:?}", self.events);
        }
        let length = header.trim().strip_prefix("Content-Length: ").unwrap().parse().unwrap();
        serde_json::from_reader((&mut self.input).take(length)).unwrap()
    }

    fn response(&mut self, command: &str, arguments: Value) -> Value {
        self.sequence += 1;
        let request = json!({"seq": self.sequence, "type": "request", "command": command, "arguments": arguments});
        let text = request.to_string();
        write!(self.adapter.stdin.as_mut().unwrap(), "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
        loop {
            let message = self.receive();
            if message["request_seq"] == self.sequence {
                return message;
            }
            self.events.push(message);
        }
    }

    /// Gives the response's body.
    fn ask(&mut self, command: &str, arguments: Value) -> Value {
        let response = self.response(command, arguments);
        assert_eq!(response["success"], true, "{response}");
        response["body"].clone()
    }

    /// Gives the event's body.
    fn wait_for(&mut self, event: &str) -> Value {
        loop {
            if let Some(at) = self.events.iter().position(|message| message["event"] == event) {
                return self.events.remove(at)["body"].clone();
            }
            let message = self.receive();
            self.events.push(message);
        }
    }

    fn top_frame(&mut self, thread: &Value) -> Value {
        self.ask("stackTrace", json!({"threadId": thread}))["stackFrames"][0].clone()
    }

    /// `owner` is a scope, or a variable with parts.
    fn variable(&mut self, owner: &Value, name: &str) -> Value {
        let all = self.ask("variables", json!({"variablesReference": owner["variablesReference"]}));
        named(&all["variables"], name)
    }
}

fn named(list: &Value, name: &str) -> Value {
    let found = list.as_array().unwrap().iter().find(|item| item["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list}")).clone()
}

#[test]
fn an_editor_stops_a_kernel_and_looks_at_a_thread() {
    let mut editor = Editor::start();
    assert_eq!(editor.ask("initialize", json!({"adapterID": "rukh"}))["supportsConditionalBreakpoints"], true);
    editor.ask("launch", json!({"program": app("gfx1030", "-O0")}));
    editor.wait_for("initialized");
    let file = json!({"path": source("debugger/app.hip")});
    editor.ask("setBreakpoints", json!({"source": file, "breakpoints": [{"line": line("mirrors")}]}));
    editor.ask("configurationDone", json!({}));
    assert_eq!(editor.wait_for("stopped")["reason"], "breakpoint");

    let threads = editor.ask("threads", json!({}));
    let thread = &named(&threads["threads"], "block (0, 0, 0), thread (21, 0, 0)")["id"];
    let frame = editor.top_frame(thread);
    assert_eq!((&frame["line"], &frame["source"]["path"]), (&json!(line("mirrors")), &file["path"]));
    let locals = named(&editor.ask("scopes", json!({"frameId": frame["id"]}))["scopes"], "Locals");
    assert_eq!(editor.variable(&locals, "mine")["value"], "63");
    let point = editor.variable(&locals, "point");
    assert_eq!(editor.variable(&point, "x")["value"], "68");
    let refusal = editor.response("evaluate", json!({"expression": "nothing", "frameId": frame["id"]}));
    assert_eq!((&refusal["success"], &refusal["message"]), (&json!(false), &json!("there is no `nothing` here")));

    editor.ask("next", json!({"threadId": thread}));
    let stop = editor.wait_for("stopped");
    assert_eq!((&stop["reason"], &stop["threadId"]), (&json!("step"), thread));
    let frame = editor.top_frame(thread);
    assert_eq!(editor.ask("evaluate", json!({"expression": "mirrored", "frameId": frame["id"]}))["result"], "126");

    editor.ask("setBreakpoints", json!({"source": file, "breakpoints": []}));
    editor.ask("continue", json!({"threadId": thread}));
    assert_eq!(editor.wait_for("output")["output"], "the last is 9187\n");
    assert_eq!(editor.wait_for("exited")["exitCode"], 0);
    editor.ask("disconnect", json!({}));
    assert!(editor.adapter.wait().unwrap().success());
}
