//! The compact form's accesses. Each is a call of a *routine*, which gets the access's uniform operands, and a table
//! with its pc, its site and the places of its vectors. Accesses whose routines would have the same text share one.

use super::Emitter;
use super::area::{self, Place};
use super::values::parameter;
use crate::calls::{CallBuffer, Site};
use rukh_ir::{Access, Kind, Value};
use rukh_llvm::writer::{BOOL, I32, I64, Operand, assign, put};
use rukh_plan::access::{Strategy, usable_rows};
use rustc_hash::FxHashMap;

/// A routine while it is written, and the call of it.
struct Call<'f> {
    routine: Emitter<'f>,
    parameters: Vec<Operand>,
    arguments: Vec<Operand>,
    table: Vec<u32>,
}

/// Each gives what the routine knows the argument by.
impl Call<'_> {
    fn pass(&mut self, argument: Operand) -> Operand {
        let parameter = Operand::new(argument.ty, format_args!("%operand.{}", self.parameters.len()));
        self.parameters.push(parameter.clone());
        self.arguments.push(argument);
        parameter
    }

    fn pass_word(&mut self, word: u32) -> Operand {
        self.table.push(word);
        self.routine.invariant(I32, &parameter("table"), 4 * (self.table.len() - 1))
    }

    fn pass_place(&mut self, place: Place) -> Operand {
        let word = self.pass_word(place.0);
        area::pointer_to(&mut self.routine.out, &word)
    }
}

/// How a routine does its access.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    /// By its strategy. With rows, their guard holds, so their starts give all addresses and it needs no index.
    Planned,
    /// By the runtime, from the index.
    Unguarded,
}

impl Emitter<'_> {
    /// The name of the function that has this text after its name.
    pub(super) fn routine(&mut self, result: &str, text: String) -> String {
        let name = format!("@routine.{}", self.routines.len());
        let globals = &mut self.out.globals;
        let define = |text: &String| {
            globals.insert(format!("define internal {result} {name}{text}"));
            name
        };
        self.routines.entry(text).or_insert_with_key(define).clone()
    }

    pub(super) fn access_by_routine(&mut self, value: Value, access: &Access) {
        let args = access.split(&self.function[value].args);
        let guard = usable_rows(access).map(|_| args.rows[0]).filter(|&guard| self.function.constant(guard) != Some(1));
        let Some(guard) = guard.map(|guard| self.get(guard)) else {
            return self.call_routine(value, access, Way::Planned);
        };
        let [unguarded, done] = ["unguarded", "accessed"].map(|hint| self.out.fresh(hint));
        self.out.continue_if(&guard, &unguarded, true);
        self.in_side_branch(|emitter| emitter.call_routine(value, access, Way::Planned));
        self.out.jump(&done);
        self.out.start(&unguarded);
        self.in_side_branch(|emitter| emitter.call_routine(value, access, Way::Unguarded));
        self.out.jump(&done);
        self.out.start(&done);
    }

    fn call_routine(&mut self, value: Value, access: &Access, way: Way) {
        let plan = self.plan;
        let strategy = if way == Way::Planned { &plan.accesses[&value] } else { &Strategy::Runtime };
        let is_guarded = usable_rows(access).is_some() && way == Way::Planned;
        let mut call =
            Call { routine: Emitter::new(plan), parameters: Vec::new(), arguments: Vec::new(), table: Vec::new() };
        call.routine.out.start("start");
        area::name_known(&mut call.routine.out);
        let site = call.pass_word(self.sites * size_of::<Site>() as u32);
        put!(call.routine.out, "%sites = getelementptr i8, ptr %all.sites, {site}");
        self.pass_operands(&mut call, value, access, strategy, is_guarded);

        let mut pending = call.routine.begin_access(value, access);
        pending.pc = call.pass_word(access.pc);
        pending.is_guarded = is_guarded;
        let elements = call.routine.access_by(strategy, &mut pending);
        for (&(_, user), element) in plan.storage.elements.get(&value).into_iter().flatten().zip(elements) {
            let room = call.pass_place(self.place_for(user, &mut 0));
            call.routine.store_vector(&element, &room);
        }

        let Call { mut routine, parameters, arguments, table } = call;
        self.sites += routine.sites;
        self.out.globals.append(&mut routine.out.globals);
        let name = self.routine("i1", routine.text_of_routine(&parameters));
        let table = self.table_of_call(&table);
        let is_sound = assign!(self.out, BOOL, "call i1 {name}(ptr %area, {table}{})", list(&arguments));
        self.out.continue_if(&is_sound, "fault", true);
    }

    /// Makes all that the strategy reads available in the routine.
    fn pass_operands(
        &mut self,
        call: &mut Call<'_>,
        value: Value,
        access: &Access,
        strategy: &Strategy,
        is_guarded: bool,
    ) {
        let function = self.function;
        let args = access.split(&function[value].args);
        let mut operands = vec![args.mask];
        match strategy {
            _ if is_guarded => {
                call.routine.available.insert(args.rows[0], Operand::new(BOOL, "true"));
                operands.extend(&args.rows[1..]);
            }
            Strategy::Pattern(pattern) => operands.extend(pattern.base.into_iter().chain([args.base, args.index])),
            _ => operands.extend([args.base, args.index]),
        }
        let mut taken = 0;
        for &operand in operands.iter().chain(args.data) {
            let inst = &function[operand];
            // Other constants would only make more routines.
            let is_plain = function.constant(operand).is_some_and(|bits| bits == 0 || bits == inst.ty.all_ones());
            let inside = match inst.varying {
                _ if call.routine.available.contains_key(&operand) => continue,
                false if is_plain && [args.mask, args.base].contains(&operand) && !args.rows.contains(&operand) => {
                    continue;
                }
                false => call.pass(self.get(operand)),
                true => {
                    let place = match usable_rows(access).is_some() && operand == args.index {
                        true => self.make_in_slices(operand, &mut taken),
                        false => self.place_for(operand, &mut taken),
                    };
                    let room = call.pass_place(place);
                    call.routine.load_vector(self.ty(operand), &room)
                }
            };
            call.routine.available.insert(operand, inside);
        }
    }

    /// It returns false if the access has faulted.
    fn text_of_routine(mut self, parameters: &[Operand]) -> String {
        put!(self.out, "ret i1 true");
        format!(
            "(ptr %area, ptr %table{parameters}) noinline #0 {{
entry:
  %buffer = alloca [{buffer} x i8], align 64
  %stack = alloca [{stack} x i8], align 64
  br label %start
{body}fault:
  ret i1 false
}}",
            parameters = list(parameters),
            buffer = size_of::<CallBuffer>(),
            stack = self.stack_bytes,
            body = self.out.body,
        )
    }

    /// Makes a vector that comes from uniform values and tables alone, in a loop and into a room of the stack.
    fn make_in_slices(&mut self, value: Value, taken: &mut usize) -> Place {
        let room = self.stack_room(taken);
        let end = Operand::new(I64, self.out.lanes);
        self.in_side_branch(|emitter| {
            emitter.for_each_slice(emitter.simd.words(), &end, |emitter, first| {
                let part = emitter.remake_slice(value, first, &mut FxHashMap::default());
                let pointer = emitter.out.index(&room, part.ty.one(), first);
                emitter.out.store(&part, &pointer);
            });
        });
        self.place_of_room(*taken)
    }

    fn remake_slice(&mut self, value: Value, first: &Operand, made: &mut FxHashMap<Value, Operand>) -> Operand {
        let inst = &self.function[value];
        let part = match inst.kind {
            _ if !inst.varying => return self.get(value),
            _ if made.contains_key(&value) => return made[&value].clone(),
            Kind::Op(op) => {
                let args: Vec<_> = inst.args.iter().map(|&arg| self.remake_slice(arg, first, made)).collect();
                self.lanewise(value, op, &args)
            }
            _ => {
                let table = self.room_of(value).expect("rows are made of tables");
                self.load_slice_from(value, &table, first)
            }
        };
        made.insert(value, part.clone());
        part
    }
}

/// Each after a comma.
fn list(operands: &[Operand]) -> String {
    operands.iter().map(|operand| format!(", {operand}")).collect()
}
