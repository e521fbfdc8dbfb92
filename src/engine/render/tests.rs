//! Two objects in, their difference out, for shapes that the small providers do not have.

use super::Style;
use super::diff::Diff;
use super::draw::Page;
use crate::addr::{Mode, Resource};
use crate::diag::Source;
use crate::lang::parse_expression;
use crate::provider::{Attribute, Block, Nested, Nesting};
use crate::value::{Marks, Path, Step, Type, Value};

/// A string `text`, and the block types `disk` (a list), `rule` (a set) and `zone` (a map).
fn schema() -> Block {
    let inner = Block::new(["a", "b"].map(|it| (it.into(), Attribute::new(Type::Number))), []);
    let blocks = [("disk", Nesting::List), ("rule", Nesting::Set), ("zone", Nesting::Map)];
    let blocks = blocks.map(|(name, nesting)| (name.into(), Nested::new(nesting, inner.clone())));
    Block::new([("text".into(), Attribute::new(Type::String))], blocks)
}

fn object(hcl: &str) -> Value {
    let given = parse_expression(&Source::new("test", hcl)).unwrap().constant().unwrap();
    schema().object(|name, ty| given.get(name).unwrap_or(&Value::NULL).convert(ty).unwrap())
}

fn drawn(before: &Value, after: &Value, replace_paths: &[Path], style: Style) -> String {
    let mut page = Page::new(style);
    let diff = Diff::of_objects(Some(&schema()), before, after, replace_paths);
    page.resource(1, "~", &Resource::new(Mode::Managed, "t", "n"), &diff);
    page.text
}

#[test]
fn nested_blocks_are_matched_by_place_value_or_label() {
    let before = object(
        "{ disk = [{a=1, b=1}, {a=2, b=2}], rule = [{a=1, b=1}, {a=2, b=2}], zone = {x={a=1, b=1}} }",
    );
    let after = object(
        "{ disk = [{a=1, b=1}, {a=2, b=3}], rule = [{a=1, b=1}, {a=3, b=null}], zone = {x={a=null, b=1}} }",
    );
    let size = Path::from(vec![Step::Attr("disk".into()), Step::Index(1), Step::Attr("b".into())]);
    let expected = r#"  ~ resource "t" "n" {
      ~ disk {
          ~ b = 2 -> 3 # forces replacement
            # (1 unchanged attribute hidden)
        }

      - rule { # forces replacement
          - a = 2 -> null
          - b = 2 -> null
        }

      + rule { # forces replacement
          + a = 3
        }

      ~ zone "x" {
          - a = 1 -> null
            # (1 unchanged attribute hidden)
        }

        # (2 unchanged blocks hidden)
    }
"#;
    assert_eq!(drawn(&before, &after, &[size, Path::attr("rule")], Style::Plain), expected);
}

#[test]
fn a_mark_on_either_side_hides_both() {
    let one = object(r#"{ text = "{\"k\": 777}", disk = [{a=777, b=1}], rule = [{a=777, b=1}] }"#);
    let other = object(r#"{ text = "888\n888", disk = [{a=888, b=1}], rule = [{a=888, b=1}] }"#);
    let inside = |name| Path::attr(name).join(Step::Index(0)).join(Step::Attr("a".into()));
    for marks in [Marks::SENSITIVE, Marks::SECRET] {
        let marked = one.mark_each(&[Path::attr("text"), inside("disk"), inside("rule")], marks);
        for (before, after) in [(&marked, &other), (&other, &marked)] {
            let text = drawn(before, after, &[], Style::Plain);
            assert!(!text.contains("777") && !text.contains("888"), "{text}");
            assert_eq!(text.matches("(sensitive value)").count(), 3, "{text}");
        }
    }
}

#[test]
fn a_change_of_blanks_alone_is_visible() {
    for (before, after, shown) in [
        (r#""a\nb""#, r#""a\nb\n""#, r#"~ text = "a\nb" -> "a\nb\n""#),
        (r#""[1,2]""#, r#""[1, 2]""#, "~ text = jsonencode( # only whitespace"),
    ] {
        let [one, other] = [before, after].map(|text| object(&format!("{{ text = {text} }}")));
        let text = drawn(&one, &other, &[], Style::Plain);
        assert!(text.contains(shown), "{text}");
    }
}

#[test]
fn only_colour_puts_escapes_in_the_text() {
    let (before, after) = (object("{}"), object(r#"{ text = "a\n\u001b[2Jb" }"#));
    let plain = drawn(&before, &after, &[], Style::Plain);
    let coloured = drawn(&before, &after, &[], Style::Colour);
    assert!(!plain.contains('\x1b') && coloured.contains("\x1b[32m+"));
    assert_eq!(anstream::adapter::strip_str(&coloured).to_string(), plain);
}
