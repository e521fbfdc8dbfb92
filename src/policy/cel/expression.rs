//! Compiles a rule's expression: checks its names, and makes it notice unknown values.
//!
//! The crate has no unknown values, and would find one unequal to everything. So each operand that
//! could be one is wrapped in a call that fails on it.

use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as op};
use cel::common::functions::Function;
use cel::common::types::DYN_TYPE;
use cel::{Context, DeclarationError, Env, IdedExpr, extensions};

use super::values;

const MAX_LENGTH: usize = 10_000;
const MAX_DEPTH: usize = 100;

const KNOWN: &str = "@known";
const WHOLLY_KNOWN: &str = "@wholly_known";
const MEMBERS_KNOWN: &str = "@members_known";

/// The calls whose result is a boolean, and so never holds an unknown value.
const TESTS: [&str; 11] = [
    op::LOGICAL_AND,
    op::LOGICAL_OR,
    op::LOGICAL_NOT,
    op::NOT_STRICTLY_FALSE,
    op::EQUALS,
    op::NOT_EQUALS,
    op::LESS,
    op::LESS_EQUALS,
    op::GREATER,
    op::GREATER_EQUALS,
    op::IN,
];

pub fn environment() -> Arc<Env> {
    static ENVIRONMENT: LazyLock<Arc<Env>> =
        LazyLock::new(|| Arc::new(declare().expect("the declarations do not clash")));
    ENVIRONMENT.clone()
}

fn declare() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib().with_optional_support(true);
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::lists)?;
    env.add_extension(extensions::sets)?;
    env.add_extension(extensions::math)?;
    env.add_extension(extensions::network)?;
    env.add_extension(extensions::bindings)?;
    let checks: [(_, Function); 3] = [
        (KNOWN, values::known),
        (WHOLLY_KNOWN, values::wholly_known),
        (MEMBERS_KNOWN, values::members_known),
    ];
    for (name, check) in checks {
        env.add_overload(name, name, vec![DYN_TYPE], check)?;
    }
    Ok(env)
}

pub fn compile(text: &str) -> Result<IdedExpr, String> {
    if text.len() > MAX_LENGTH {
        return Err(format!("the expression is longer than {MAX_LENGTH} bytes"));
    }
    let env = environment();
    let program = env.compile(text).map_err(|failed| match failed.errors.first() {
        Some(first) => format!("line {}, column {}: {}", first.pos.0, first.pos.1, first.msg),
        None => failed.to_string(),
    })?;
    let mut expression = program.expression().clone();
    let variables = values::NAMES.map(String::from).into();
    Rewriter { env, variables, depth: 0 }.visit(&mut expression, Some(KNOWN))?;
    Ok(expression)
}

struct Rewriter {
    env: Arc<Env>,
    /// The variables in scope.
    variables: Vec<String>,
    depth: usize,
}

impl Rewriter {
    /// `check` is what the consumer of the expression's value needs of it.
    fn visit(&mut self, expression: &mut IdedExpr, check: Option<&str>) -> Result<(), String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("the expression is nested more than {MAX_DEPTH} deep"));
        }
        let may_be_unknown = match &mut expression.expr {
            Expr::Unspecified | Expr::Literal(_) => false,
            // The crate recognises a macro's steps by where its accumulator stands.
            Expr::Ident(name) if self.variables.contains(name) => !name.starts_with('@'),
            Expr::Ident(name) => {
                let name = name.clone();
                let as_type = Context::with_env(self.env.clone()).resolve(expression);
                as_type.map(|_| false).map_err(|_| {
                    format!("there is no variable {name}, only {}", values::NAMES.join(", "))
                })?
            }
            Expr::Select(select) => {
                self.visit(&mut select.operand, None)?;
                !select.test
            }
            Expr::List(list) => {
                list.elements.iter_mut().try_for_each(|it| self.visit(it, None))?;
                let is_literal = |it: &IdedExpr| matches!(it.expr, Expr::Literal(_));
                check != Some(KNOWN) && !list.elements.iter().all(is_literal)
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.visit(&mut entry.key, Some(KNOWN))?;
                        self.visit(&mut entry.value, None)?;
                    }
                }
                true
            }
            Expr::Struct(it) => return Err(format!("there is no type {}", it.type_name)),
            Expr::Comprehension(it) => {
                self.visit(&mut it.iter_range, Some(KNOWN))?;
                self.visit(&mut it.accu_init, None)?;
                let outer = self.variables.len();
                self.variables.extend([it.iter_var.clone(), it.accu_var.clone()]);
                self.variables.extend(it.iter_var2.clone());
                for part in [&mut it.loop_cond, &mut it.loop_step, &mut it.result] {
                    self.visit(part, None)?;
                }
                self.variables.truncate(outer);
                true
            }
            Expr::Call(call) => {
                self.visit_call(call)?;
                !TESTS.contains(&call.func_name.as_str())
            }
        };
        if let Some(check) = check.filter(|_| may_be_unknown) {
            let args =
                vec![IdedExpr { id: expression.id, expr: std::mem::take(&mut expression.expr) }];
            expression.expr = Expr::Call(CallExpr { func_name: check.into(), target: None, args });
        }
        self.depth -= 1;
        Ok(())
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Result<(), String> {
        // In `sets.contains(a, b)`, the target is a part of the function's name.
        let namespace = match call.target.as_deref().map(|it| &it.expr) {
            Some(Expr::Ident(name)) if !self.variables.contains(name) => Some(name),
            _ => None,
        };
        let name =
            namespace.map_or(call.func_name.clone(), |it| format!("{it}.{}", call.func_name));
        let is_operator = !name.starts_with(char::is_alphabetic) || name.contains('@');
        if !is_operator && self.env.function(&name).is_none() {
            return Err(format!("there is no function {name}"));
        }
        let is_null = |it: &IdedExpr| matches!(it.expr, Expr::Literal(LiteralValue::Null));
        let has_null = call.args.iter().any(is_null);
        let target = call.target.as_deref_mut().filter(|_| name == call.func_name);
        for (position, operand) in target.into_iter().chain(&mut call.args).enumerate() {
            let check = match (name.as_str(), position) {
                (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, 0) | (op::CONDITIONAL, 1..) => None,
                ("or" | "orValue" | "value", _) => None,
                (op::EQUALS | op::NOT_EQUALS, _) if has_null => Some(KNOWN),
                (op::ADD | "size", _) => Some(KNOWN),
                (op::IN, 1) => Some(MEMBERS_KNOWN),
                _ => Some(WHOLLY_KNOWN),
            };
            self.visit(operand, check)?;
        }
        Ok(())
    }
}
