//! Walks the syntax of one rule.

use std::ops::Range;

use regorus::unstable::{BoolOp, Expr, Literal, Query, Rule, RuleHead, Span};
use regorus::utils::get_path_string;

use super::one_line;

const MAX_DEPTH: usize = 100;

/// What one rule holds.
#[derive(Default)]
pub struct Contents {
    /// Each function's name, its call, and the bytes of the name.
    pub calls: Vec<(String, Span, Option<Range<usize>>)>,
    /// The bytes of each collection after `some … in` that could be null.
    pub collections: Vec<Range<usize>>,
    /// Where each `not` starts, and the bytes of the operands that OPA evaluates before it.
    pub negations: Vec<(usize, Vec<Range<usize>>)>,
    depth: usize,
}

impl Contents {
    /// Returns the rule's name, and whether it is a function.
    pub fn rule<'r>(&mut self, rule: &'r Rule) -> Result<(&'r Expr, bool), String> {
        let (head, bodies) = match rule {
            Rule::Spec { head, bodies, .. } => (head, bodies),
            Rule::Default { refr, args, value, .. } => {
                return self.expr(value).map(|()| (&**refr, !args.is_empty()));
            }
        };
        let (name, value) = match head {
            RuleHead::Set { refr, key, .. } => (refr, key.as_ref()),
            RuleHead::Compr { refr, assign, .. } | RuleHead::Func { refr, assign, .. } => {
                (refr, assign.as_ref().map(|it| &it.value))
            }
        };
        let values = bodies.iter().filter_map(|it| it.assign.as_ref().map(|it| &it.value));
        values.chain(value).chain([name]).try_for_each(|it| self.expr(it))?;
        bodies.iter().try_for_each(|it| self.query(&it.query))?;
        Ok((name, matches!(head, RuleHead::Func { .. })))
    }

    fn query(&mut self, query: &Query) -> Result<(), String> {
        for statement in &query.stmts {
            statement.with_mods.iter().try_for_each(|it| self.expr(&it.r#as))?;
            match &statement.literal {
                Literal::SomeVars { .. } => {}
                Literal::Expr { expr, .. } => self.expr(expr)?,
                Literal::NotExpr { expr, .. } => {
                    let known = self.negations.len();
                    self.expr(expr)?;
                    // An operand cannot be moved away from its `with`, or edited while it is moved.
                    let is_plain = statement.with_mods.is_empty() && self.negations.len() == known;
                    let operands = early_operands(expr);
                    if is_plain && !operands.is_empty() {
                        self.negations.push((statement.span.start as usize, operands));
                    }
                }
                Literal::Every { domain, query, .. } => {
                    self.expr(domain)?;
                    self.query(query)?;
                }
                Literal::SomeIn { collection, .. } => {
                    self.expr(collection)?;
                    self.collections.extend(extent(collection));
                }
            }
        }
        Ok(())
    }

    fn expr(&mut self, expr: &Expr) -> Result<(), String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let why = format!("an expression is nested more than {MAX_DEPTH} deep");
            return Err(one_line(expr.span().error(&why)));
        }
        let parts = match expr {
            Expr::String { .. }
            | Expr::RawString { .. }
            | Expr::Number { .. }
            | Expr::Bool { .. }
            | Expr::Null { .. }
            | Expr::Var { .. } => Vec::new(),
            Expr::Array { items, .. } | Expr::Set { items, .. } => items.iter().collect(),
            Expr::Object { fields, .. } => fields.iter().flat_map(|(_, k, v)| [k, v]).collect(),
            Expr::ArrayCompr { term, query, .. } | Expr::SetCompr { term, query, .. } => {
                self.query(query).map(|()| vec![term])?
            }
            Expr::ObjectCompr { key, value, query, .. } => {
                self.query(query).map(|()| vec![key, value])?
            }
            Expr::Call { fcn, params, span, .. } => {
                self.calls.push((path_of(fcn)?, span.clone(), extent(fcn)));
                params.iter().collect()
            }
            Expr::UnaryExpr { expr: inner, .. } | Expr::RefDot { refr: inner, .. } => vec![inner],
            Expr::RefBrack { refr: lhs, index: rhs, .. }
            | Expr::BinExpr { lhs, rhs, .. }
            | Expr::BoolExpr { lhs, rhs, .. }
            | Expr::ArithExpr { lhs, rhs, .. }
            | Expr::AssignExpr { lhs, rhs, .. } => vec![lhs, rhs],
            Expr::Membership { key, value, collection, .. } => {
                key.iter().chain([value, collection]).collect()
            }
        };
        parts.into_iter().try_for_each(|it| self.expr(it))?;
        self.depth -= 1;
        Ok(())
    }
}

/// An equality keeps its references under the negation, and gives up only its calls.
fn early_operands(negated: &Expr) -> Vec<Range<usize>> {
    let operands: Vec<_> = match negated {
        Expr::Call { params, .. } => params.iter().collect(),
        Expr::BoolExpr { op: BoolOp::Eq, lhs, rhs, .. } | Expr::AssignExpr { lhs, rhs, .. } => {
            [lhs, rhs].into_iter().filter(|it| matches!(***it, Expr::Call { .. })).collect()
        }
        Expr::BoolExpr { lhs, rhs, .. } => vec![lhs, rhs],
        Expr::Membership { key, value, collection, .. } => {
            key.iter().chain([value, collection]).collect()
        }
        _ => Vec::new(),
    };
    let computed = operands.into_iter().filter(|it| !matches!(***it, Expr::Var { .. }));
    computed.filter_map(|it| extent(it)).collect()
}

/// The bytes of a reference or a call that starts with a name.
fn extent(expr: &Expr) -> Option<Range<usize>> {
    let start = match expr {
        Expr::Var { span, .. } => span.start as usize,
        Expr::RefDot { refr, .. } | Expr::RefBrack { refr, .. } | Expr::Call { fcn: refr, .. } => {
            extent(refr)?.start
        }
        _ => return None,
    };
    Some(start..expr.span().end as usize)
}

pub fn path_of(reference: &Expr) -> Result<String, String> {
    get_path_string(reference, None)
        .map_err(|_| one_line(reference.span().error("a name is expected here")))
}
