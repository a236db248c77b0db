//! A graph as text for Graphviz.

use super::Graphs;
use crate::work::{Operation, OperationKind};
use crate::{Handle, Result};

fn label(operation: &Operation) -> String {
    let detail = match operation {
        Operation::Kernel(call) => {
            let shape = call.shape;
            format!(
                " {} <<<{:?}, {:?}, {}>>>",
                call.launch.kernel().name(),
                shape.grid(),
                shape.block,
                shape.dynamic_lds
            )
        }
        Operation::Copy(copy) => format!(" {:?}", copy.extent),
        Operation::Fill(fill) => format!(" {:#x} to {:#x}", fill.address.0, fill.value),
        Operation::Allocate(memory) | Operation::Free(memory) => format!(" {} bytes", memory.record.size),
        _ => String::new(),
    };
    match operation.kind() {
        // HIP's calls name it so.
        OperationKind::Fill => format!("Set{detail}"),
        kind => format!("{kind:?}{detail}"),
    }
}

impl Graphs {
    pub fn to_dot(&self, graph: Handle) -> Result<String> {
        Ok(format!("digraph dot {{\n{}}}\n", self.statements(graph)?))
    }

    fn statements(&self, graph: Handle) -> Result<String> {
        let mut text = String::new();
        for (Handle(id), node) in self.nodes(graph)? {
            text += &format!("n{id:x} [label=\"{}\"];\n", label(&node.operation).escape_debug());
            text.extend(node.after.iter().map(|later| format!("n{id:x} -> n{:x};\n", later.0)));
            if let Operation::Child(child) = node.operation {
                text += &format!("subgraph cluster_{id:x} {{\n{}}}\n", self.statements(child)?);
            }
        }
        Ok(text)
    }
}
