//! From the tree that hcl-rs makes of the mended text to our own.

use std::iter::Peekable;
use std::ops::Range;

use hcl::edit::expr::{
    BinaryOp, BinaryOperator, Expression, ForExpr, FuncCall, Traversal, TraversalOperator,
    UnaryOperator,
};
use hcl::edit::structure::{self, BlockLabel, Structure};
use hcl::edit::{Decorated, Ident};

use super::Text;
use crate::addr::Name;
use crate::diag::{Diagnostic, Span};
use crate::lang::body::Item;
use crate::lang::expr::{Access, Call, For, Form, Loop, Operator};
use crate::lang::{Attribute, Block, Body, Expr, Label};
use crate::value::{Number, Value, normalize};

pub(super) type Lowered<T = Expr> = Result<T, Diagnostic>;

#[derive(Clone, Copy)]
pub(super) struct Lowering<'a> {
    pub text: Text<'a>,
    pub mended: &'a str,
}

pub(super) fn range(node: &impl hcl::edit::Span) -> Range<usize> {
    node.span().unwrap_or_default()
}

fn name(ident: &Ident) -> Name {
    normalize(ident.as_str().into())
}

impl Lowering<'_> {
    fn span(self, node: &impl hcl::edit::Span) -> Span {
        self.text.span(range(node))
    }

    pub(super) fn body(self, body: &structure::Body, span: Span) -> Lowered<Body> {
        let items = body.iter().map(|structure| match structure {
            Structure::Attribute(attribute) => self.attribute(attribute).map(Item::Attribute),
            Structure::Block(block) => self.block(block).map(Item::Block),
        });
        Ok(Body::new(items.collect::<Lowered<_>>()?, span))
    }

    fn attribute(self, attribute: &structure::Attribute) -> Lowered<Attribute> {
        let (name_span, expr) = (self.span(&attribute.key), self.expr(&attribute.value)?);
        Ok(Attribute { name: name(&attribute.key), name_span, expr })
    }

    fn block(self, block: &structure::Block) -> Lowered<Block> {
        let label = |label: &BlockLabel| {
            let text = match label {
                BlockLabel::Ident(ident) => name(ident),
                BlockLabel::String(_) => normalize(self.quoted_text(range(label))?.into()),
            };
            Ok(Label { text, span: self.span(label) })
        };
        let labels = block.labels.iter().map(label).collect::<Lowered<Vec<_>>>()?;
        let ty = self.span(&block.ident);
        let span = labels.last().map_or_else(|| ty.clone(), |last| ty.to(&last.span));
        let body = self.body(&block.body, span.clone())?.written_at(self.span(block));
        Ok(Block { ty: name(&block.ident), labels, body, span })
    }

    pub(super) fn expr(self, expr: &Expression) -> Lowered {
        let at = range(expr);
        let form = match expr {
            Expression::Null(_) => Form::Literal(Value::NULL),
            Expression::Bool(value) => Form::Literal(Value::bool(**value)),
            Expression::Number(_) => Form::Literal(self.number(at.clone())?.into()),
            Expression::String(_) => self.string(at.clone(), None)?,
            Expression::StringTemplate(template) => self.string(at.clone(), Some(template))?,
            Expression::Array(items) if self.text.text[at.start..].starts_with('{') => {
                let items: Vec<_> = items.iter().collect();
                let pair =
                    |[key, value]: &[&Expression; 2]| Ok((self.key(key)?, self.expr(value)?));
                Form::Object(items.as_chunks().0.iter().map(pair).collect::<Lowered<_>>()?)
            }
            Expression::Array(items) => Form::Tuple(self.all(items.iter())?),
            Expression::Object(_) | Expression::HeredocTemplate(_) => {
                // Mending leaves hcl-rs an object only where `for` is followed by no name.
                let detail = "Expected a `for` expression. To use \"for\" as a key, quote it.";
                return Err(self.text.error(at, "Invalid syntax", detail));
            }
            Expression::Parenthesis(inner) => Form::Parenthesised(self.expr(inner.inner())?),
            Expression::Variable(ident) => {
                return Ok(Expr::variable(name(ident), self.span(expr), Vec::new()));
            }
            Expression::Traversal(traversal) => return self.traversal(traversal, self.span(expr)),
            Expression::Conditional(it) => Form::Conditional {
                condition: self.expr(&it.cond_expr)?,
                then: self.expr(&it.true_expr)?,
                otherwise: self.expr(&it.false_expr)?,
            },
            Expression::FuncCall(call) => Form::Call(self.call(call, at.start)?),
            Expression::UnaryOp(it) => match *it.operator {
                UnaryOperator::Neg => Form::Negate(self.expr(&it.expr)?),
                UnaryOperator::Not => Form::Not(self.expr(&it.expr)?),
            },
            Expression::BinaryOp(operation) => self.binary(operation)?,
            Expression::ForExpr(it) => Form::For(Box::new(self.for_expr(it)?)),
        };
        Ok(Expr::new(form, self.text.span(at)))
    }

    fn all<'e>(self, exprs: impl Iterator<Item = &'e Expression>) -> Lowered<Vec<Expr>> {
        exprs.map(|expr| self.expr(expr)).collect()
    }

    fn key(self, key: &Expression) -> Lowered {
        match key {
            Expression::Variable(_) | Expression::Null(_) | Expression::Bool(_) => {
                let name = normalize(self.text.text[range(key)].into());
                Ok(Expr::new(Form::Key(name), self.span(key)))
            }
            _ => self.expr(key),
        }
    }

    fn number(self, at: Range<usize>) -> Lowered<Number> {
        let length = self.mended[at.clone()].trim_start_matches(['-', ' ', '\t']).len();
        let number = Number::parse(&self.text.text[at.end - length..at.end]).ok_or_else(|| {
            let detail = "A number's magnitude must lie between 1e-10000 and 1e10000.";
            self.text.error(at.clone(), "Number out of range", detail)
        })?;
        Ok(if length < at.len() { number.neg() } else { number })
    }

    fn call(self, call: &FuncCall, start: usize) -> Lowered<Call> {
        let parts = call.name.namespace.iter().chain([&call.name.name]);
        let name = parts.map(|part| part.as_str()).collect::<Vec<_>>().join("::");
        let name_span = self.text.span(start..start + name.len());
        let (args, expand) = (self.all(call.args.iter())?, call.args.expand_final());
        Ok(Call { name: name.into(), name_span, args, expand })
    }

    fn binary(self, mut operation: &BinaryOp) -> Lowered<Form> {
        let mut rest = Vec::new();
        loop {
            rest.push((operator(*operation.operator), self.expr(&operation.rhs_expr)?));
            let Expression::BinaryOp(left) = &operation.lhs_expr else { break };
            operation = left;
        }
        rest.reverse();
        Ok(Form::Binary(self.expr(&operation.lhs_expr)?, rest))
    }

    fn for_expr(self, it: &ForExpr) -> Lowered<For> {
        let intro = &it.intro;
        Ok(For {
            over: self.looping(intro.key_var.as_ref(), &intro.value_var, &intro.collection_expr)?,
            key: it.key_expr.as_ref().map(|key| self.expr(key)).transpose()?,
            value: self.expr(&it.value_expr)?,
            grouped: it.grouping,
            condition: it.cond.as_ref().map(|condition| self.expr(&condition.expr)).transpose()?,
        })
    }

    pub(super) fn looping(
        self,
        key: Option<&Decorated<Ident>>,
        value: &Ident,
        collection: &Expression,
    ) -> Lowered<Loop> {
        Ok(Loop {
            key: key.map(|it| name(it)),
            value: name(value),
            collection: self.expr(collection)?,
        })
    }

    fn traversal(self, traversal: &Traversal, span: Span) -> Lowered {
        let accesses = self.accesses(&mut traversal.operators.iter().peekable(), Reach::All, 0)?;
        Ok(match &traversal.expr {
            Expression::Variable(root) => Expr::variable(name(root), self.span(root), accesses),
            base => Expr::new(Form::Postfix(self.expr(base)?, accesses), span),
        })
    }

    fn accesses(
        self,
        operators: &mut Peekable<std::slice::Iter<'_, Decorated<TraversalOperator>>>,
        reach: Reach,
        depth: usize,
    ) -> Lowered<Vec<Access>> {
        use TraversalOperator::{AttrSplat, FullSplat, GetAttr, Index, LegacyIndex};
        let reached = |next: &&Decorated<_>| {
            reach == Reach::All || !matches!(***next, Index(_) | FullSplat(_))
        };
        let mut accesses = Vec::new();
        while let Some(operator) = operators.next_if(reached) {
            let span = self.span(operator);
            accesses.push(match &**operator {
                GetAttr(ident) => Access::Attr(name(ident), span),
                Index(key) => Access::Index(self.expr(key)?, span),
                LegacyIndex(index) => {
                    Access::Index(Expr::literal((**index).into(), span.clone()), span)
                }
                _ if depth >= super::MAX_NESTING => {
                    return Err(self.text.too_deep(range(operator)));
                }
                AttrSplat(_) if reach == Reach::Dots => {
                    let detail = "One `.*` cannot follow another. Use `[*]` for both.";
                    return Err(self.text.error(range(operator), "Invalid syntax", detail));
                }
                AttrSplat(_) => {
                    Access::Splat(self.accesses(operators, Reach::Dots, depth + 1)?, span)
                }
                FullSplat(_) => {
                    Access::Splat(self.accesses(operators, Reach::All, depth + 1)?, span)
                }
            });
        }
        Ok(accesses)
    }
}

/// Which of the accesses after a splat apply to each element: `.*` stops at the first bracket.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    All,
    Dots,
}

fn operator(operator: BinaryOperator) -> Operator {
    match operator {
        BinaryOperator::Or => Operator::Or,
        BinaryOperator::And => Operator::And,
        BinaryOperator::Eq => Operator::Equal,
        BinaryOperator::NotEq => Operator::NotEqual,
        BinaryOperator::Less => Operator::Less,
        BinaryOperator::LessEq => Operator::LessOrEqual,
        BinaryOperator::Greater => Operator::Greater,
        BinaryOperator::GreaterEq => Operator::GreaterOrEqual,
        BinaryOperator::Plus => Operator::Add,
        BinaryOperator::Minus => Operator::Subtract,
        BinaryOperator::Mul => Operator::Multiply,
        BinaryOperator::Div => Operator::Divide,
        BinaryOperator::Mod => Operator::Modulo,
    }
}
