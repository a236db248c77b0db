//! A graph as text for Graphviz.

use super::parameters::kind_of;
use super::{Graphs, with_graphs};
use crate::handles::Handle;
use crate::hip::error::{Error, Status};
use crate::hip::operation::Operation;
use crate::pointers::In;
use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

fn label(operation: &Operation) -> String {
    let detail = match operation {
        Operation::Kernel(call) => {
            let (name, shape) = (rukh_object::demangle(&call.launch.kernel().info.name), call.configuration);
            format!(" {name} <<<{:?}, {:?}, {}>>>", shape.grid.0, shape.block.0, shape.lds)
        }
        Operation::Copy(copy) => format!(" {:?}", copy.extent),
        Operation::Set(set) => format!(" {:#x} to {:#x}", set.rows.address, set.rows.value),
        Operation::Allocate(memory) | Operation::Free(memory) => format!(" {} bytes", memory.record.size),
        _ => String::new(),
    };
    format!("{:?}{detail}", kind_of(operation))
}

fn describe(all: &Graphs, graph: Handle, text: &mut String) {
    for handle in &all.graphs[&graph].nodes {
        let node = &all.nodes[handle];
        *text += &format!("n{:x} [label=\"{}\"];\n", handle.0, label(&node.operation).escape_debug());
        text.extend(node.after.iter().map(|later| format!("n{:x} -> n{:x};\n", handle.0, later.0)));
        if let Operation::Child(child) = node.operation {
            *text += &format!("subgraph cluster_{:x} {{\n", handle.0);
            describe(all, child, text);
            *text += "}\n";
        }
    }
}

export!(
    /// The flags ask for more detail, and change nothing here.
    fn hipGraphDebugDotPrint(graph: Handle, path: In<c_char>) -> Status {
        let mut text = "digraph dot {\n".to_owned();
        with_graphs(|all| all.graph(graph).map(drop).map(|()| describe(all, graph, &mut text)))?;
        std::fs::write(OsStr::from_bytes(path.bytes()?), text + "}\n").map_err(|_| Error::OperatingSystem)
    }
);
