//! Gives an expression its value in one frame. Arithmetic is exact for integers, and in doubles for the rest.

use crate::Result;
use crate::expression::Expression;
use crate::thread::{Frame, flat_address};
use crate::value::{Data, Number, REMOVED, Value, number_type};
use rukh_ir::{Reg, Space};
use rukh_isa::Operand;
use rukh_object::debug_info::{Encoding, Location, Machine, Member, Piece, Place, Type, Variable};
use rukh_report::debugging::Id;

/// No variable that lies in registers is larger.
const MOST_PIECE_BYTES: u64 = 4096;

pub struct Evaluator<'e> {
    pub frame: &'e Frame<'e>,
    /// How many workgroups the launch has.
    pub groups: Id,
}

fn dim3(id: Id) -> Value {
    let ty = number_type("unsigned int", Encoding::Unsigned, 4);
    let member =
        |(name, first_bit): (&str, u64)| Member { name: name.to_owned(), ty: ty.clone(), first_bit, bits: None };
    let members = [("x", 0), ("y", 32), ("z", 64)].map(member).into();
    let record = Type::Record { name: "dim3".to_owned(), size: 12, alignment: None, members };
    Value::of_bytes(record.into(), id.into_iter().flat_map(u32::to_le_bytes))
}

fn integer(value: impl Into<i128>) -> Value {
    Value::of_number(Number::Integer(value.into()))
}

impl Evaluator<'_> {
    pub fn value(&self, expression: &Expression) -> Result<Value> {
        let thread = self.frame.thread;
        match expression {
            Expression::Integer(value) => Ok(integer(*value)),
            Expression::Float(value) => Ok(Value::of_number(Number::Float(*value))),
            Expression::Name(name) => self.named(name),
            Expression::Member(record, name) => {
                let record = self.value(record)?;
                let is_pointer = matches!(thread.info.resolve(&record.ty), Type::Pointer { .. });
                let record = if is_pointer { thread.target(&record)? } else { record };
                let found = thread.members(&record, 0).into_iter().find(|(other, _)| other == name);
                found
                    .map(|(_, member)| member)
                    .ok_or_else(|| format!("a `{}` has no member `{name}`", thread.info.name_of(&record.ty)))
            }
            Expression::Index(array, index) => self.element(&self.value(array)?, self.integer(index)?),
            Expression::Unary(operator, operand) => self.unary(operator, operand),
            Expression::Binary(operator, left, right) => self.binary(operator, left, right),
        }
    }

    pub fn holds(&self, condition: &Expression) -> Result<bool> {
        self.number(condition).map(Number::is_true)
    }

    fn number(&self, expression: &Expression) -> Result<Number> {
        self.frame.thread.number(&self.value(expression)?)
    }

    fn integer(&self, expression: &Expression) -> Result<i128> {
        match self.number(expression)? {
            Number::Integer(integer) => Ok(integer),
            Number::Float(float) => Err(format!("{float} is no integer")),
        }
    }

    fn element(&self, array: &Value, index: i128) -> Result<Value> {
        let first = self.frame.thread.target(array)?;
        let size = self.frame.thread.info.size_of(&first.ty);
        Ok(first.part(first.ty.clone(), index.wrapping_mul(size.into())))
    }

    fn address_of(&self, value: &Value) -> Result<Value> {
        let Data::At(address) = value.data else { return Err("that value is not in memory".to_owned()) };
        Ok(Value::of_bytes(Type::Pointer { to: value.ty.clone(), is_reference: false }.into(), address.to_le_bytes()))
    }

    fn unary(&self, operator: &str, operand: &Expression) -> Result<Value> {
        match operator {
            "*" => self.frame.thread.target(&self.value(operand)?),
            "&" => self.address_of(&self.value(operand)?),
            "!" => Ok(Value::of_truth(!self.holds(operand)?)),
            "~" => Ok(integer(!self.integer(operand)?)),
            _ => Ok(match self.number(operand)? {
                Number::Integer(value) => integer(-value),
                Number::Float(value) => Value::of_number(Number::Float(-value)),
            }),
        }
    }

    fn binary(&self, operator: &str, left: &Expression, right: &Expression) -> Result<Value> {
        let thread = self.frame.thread;
        match operator {
            "&&" => return Ok(Value::of_truth(self.holds(left)? && self.holds(right)?)),
            "||" => return Ok(Value::of_truth(self.holds(left)? || self.holds(right)?)),
            _ => {}
        }
        let left = self.value(left)?;
        let is_indexed = matches!(thread.info.resolve(&left.ty), Type::Pointer { .. } | Type::Array { .. });
        match operator {
            "@" => {
                let count = self.integer(right)?.try_into().map_err(|_| "an array's length cannot be negative")?;
                Ok(left.part(Type::Array { of: left.ty.clone(), count }.into(), 0))
            }
            "+" | "-" if is_indexed => {
                let right = self.value(right)?;
                let size = i128::from(thread.info.size_of(&thread.target(&left)?.ty)).max(1);
                let address = |value| thread.number(&self.address_of(&thread.target(value)?)?);
                match (operator, address(&left)?, address(&right), thread.number(&right)) {
                    ("-", Number::Integer(to), Ok(Number::Integer(from)), _) => Ok(integer((to - from) / size)),
                    (_, _, Err(_), Ok(Number::Integer(index))) => {
                        self.address_of(&self.element(&left, if operator == "-" { -index } else { index })?)
                    }
                    _ => Err("only an integer can be added to a pointer".to_owned()),
                }
            }
            _ => arithmetic(operator, thread.number(&left)?, self.number(right)?),
        }
    }

    fn named(&self, name: &str) -> Result<Value> {
        let thread = self.frame.thread;
        let inputs = thread.shared.borrow().inputs;
        let locals = self.frame.scopes.iter().rev().flat_map(|scope| &scope.variables);
        let is_local = locals.clone().any(|variable| variable.name == name);
        match name {
            _ if is_local => {}
            "threadIdx" => return Ok(dim3(thread.id())),
            "blockIdx" => return Ok(dim3(inputs.group_id)),
            "blockDim" => return Ok(dim3(inputs.group_size)),
            "gridDim" => return Ok(dim3(self.groups)),
            "warpSize" => return Ok(integer(thread.kernel.code().lanes())),
            "true" | "false" => return Ok(Value::of_truth(name == "true")),
            _ => {}
        }
        if let Some(register) = name.strip_prefix('$') {
            return self.register(register).map(integer).ok_or_else(|| format!("there is no register `{name}`"));
        }
        match locals.chain(&thread.info.globals).find(|variable| variable.name == name) {
            Some(variable) => Ok(self.variable(variable)),
            None if self.frame.scopes.is_empty() => {
                Err(format!("`{name}` is not known; build with -g, and best with -O0"))
            }
            None => Err(format!("there is no `{name}` here")),
        }
    }

    pub fn register(&self, name: &str) -> Option<u64> {
        let thread = self.frame.thread;
        let code = thread.kernel.code();
        let word = |reg| self.frame.word(reg).map(u64::from);
        let lanes = u64::MAX >> (64 - code.lanes());
        match name {
            "pc" => Some(self.frame.pc),
            "exec" => Some(thread.wave.scalar(Reg::Exec) & lanes),
            "vcc" => Some((word(Reg::Scalar(Operand::VCC))? | word(Reg::Scalar(Operand::VCC + 1))? << 32) & lanes),
            "scc" => word(Reg::Scc),
            "m0" => word(Reg::Scalar(Operand::M0)),
            _ => match (name.get(..1)?, name[1..].parse::<u16>().ok()?) {
                ("s", number @ ..Operand::VCC) => word(Reg::Scalar(number)),
                ("v", number) if number < code.accumulators().start => word(Reg::Vector(number)),
                ("a", number) => word(Reg::Vector(code.accumulators().start.checked_add(number)?)),
                _ => None,
            },
        }
    }

    pub fn variable(&self, variable: &Variable) -> Value {
        let thread = self.frame.thread;
        let pieces = thread.info.locate(&variable.location, self.frame.pc, self.frame);
        let data = match pieces.as_deref() {
            Some([Piece { place: Place::Address(address), bytes: None }]) => Data::At(*address),
            Some(pieces) => self.gather(pieces),
            None => self.shared_variable(variable).unwrap_or(Data::Unknown(match variable.location {
                Location::Shared => "<the compiler has not recorded where it lies in shared memory>",
                Location::Missing if self.may_be_shared(variable) => {
                    "<optimised out, or in shared memory at a place that is not recorded>"
                }
                _ if self.frame.is_in_prologue() => "<not set up yet>",
                _ => REMOVED,
            })),
        };
        thread.without_reference(Value { ty: variable.ty.clone(), data })
    }

    /// A function's static variables come before its parameters.
    fn may_be_shared(&self, variable: &Variable) -> bool {
        let own = self.frame.scopes.first().into_iter().flat_map(|function| &function.variables);
        let mut statics = own.take_while(|it| !it.is_parameter).chain(&self.frame.thread.info.globals);
        !self.frame.thread.shared.borrow().lds.is_empty() && statics.any(|other| std::ptr::eq(other, variable))
    }

    fn shared_variable(&self, variable: &Variable) -> Option<Data> {
        let thread = self.frame.thread;
        let descriptor = &thread.kernel.code().descriptor;
        let is_kernels = self.frame.scopes.first()?.holds(descriptor.entry) && self.may_be_shared(variable);
        let layout = thread.info.shared_layout(descriptor.entry, descriptor.lds_bytes).filter(|_| is_kernels)?;
        let mut namesakes = layout.into_iter().filter(|(_, name)| *name == variable.name);
        let (bytes, _) = namesakes.next().filter(|_| namesakes.next().is_none())?;
        Some(Data::At(flat_address(Space::Lds, bytes.start)))
    }

    fn gather(&self, pieces: &[Piece]) -> Data {
        let mut all = Vec::new();
        for Piece { place, bytes } in pieces {
            let known = match place {
                Place::Nowhere => None,
                Place::Address(address) => self.frame.thread.read(*address, bytes.unwrap_or(0).min(MOST_PIECE_BYTES)),
                Place::Register(_) if !self.frame.thread.is_active() => {
                    return Data::Unknown("<not known while the thread is inactive>");
                }
                Place::Register(number) => {
                    self.frame.register(*number).map(|word| (word as u32).to_le_bytes().to_vec())
                }
                Place::Bytes(bytes) => Some(bytes.clone()),
            };
            let known = known.unwrap_or_default();
            let length = bytes.map_or(known.len(), |bytes| bytes.min(MOST_PIECE_BYTES) as usize);
            all.extend((0..length).map(|at| known.get(at).copied()));
        }
        if all.iter().all(Option::is_none) { Data::Unknown(REMOVED) } else { Data::Bytes(all) }
    }
}

fn arithmetic(operator: &str, left: Number, right: Number) -> Result<Value> {
    let order = match (left, right) {
        (Number::Integer(left), Number::Integer(right)) => Some(left.cmp(&right)),
        _ => left.as_float().partial_cmp(&right.as_float()),
    };
    let truth = match operator {
        "==" => order.is_some_and(|order| order.is_eq()),
        "!=" => order.is_none_or(|order| order.is_ne()),
        "<" => order.is_some_and(|order| order.is_lt()),
        ">" => order.is_some_and(|order| order.is_gt()),
        "<=" => order.is_some_and(|order| order.is_le()),
        ">=" => order.is_some_and(|order| order.is_ge()),
        _ => return combine(operator, left, right).map(Value::of_number),
    };
    Ok(Value::of_truth(truth))
}

fn combine(operator: &str, left: Number, right: Number) -> Result<Number> {
    let (Number::Integer(left), Number::Integer(right)) = (left, right) else {
        let [left, right] = [left, right].map(Number::as_float);
        return Ok(Number::Float(match operator {
            "+" => left + right,
            "-" => left - right,
            "*" => left * right,
            "/" => left / right,
            _ => return Err(format!("`{operator}` takes integers")),
        }));
    };
    let shift = || u32::try_from(right).ok().filter(|&shift| shift < 64);
    let exact = match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div(right),
        "%" => left.checked_rem(right),
        "<<" => shift().and_then(|shift| left.checked_mul(1 << shift)),
        ">>" => shift().map(|shift| left >> shift),
        "&" => Some(left & right),
        "|" => Some(left | right),
        _ => Some(left ^ right),
    };
    let fitting = exact.filter(|exact| (i64::MIN.into()..=u64::MAX.into()).contains(exact));
    fitting.map(Number::Integer).ok_or_else(|| format!("{left} {operator} {right} has no result in 64 bits"))
}
