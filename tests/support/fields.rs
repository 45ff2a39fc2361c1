//! Assertions on some of the fields in JSON output.

use serde_json::Value;

use super::Run;

impl Run {
    /// The output's records have these fields: an object for one record, or an array of them. Others are not looked at.
    #[track_caller]
    pub fn assert_fields(&self, expected: Value) -> &Self {
        let expected = if expected.is_array() {
            expected
        } else {
            Value::Array(vec![expected])
        };
        let found = shaped_like(&self.json(), &expected);
        assert!(
            found == expected,
            "expected {expected}\n   found {found}\n{self}"
        );
        self
    }
}

/// `value` without the keys that `model` lacks.
fn shaped_like(value: &Value, model: &Value) -> Value {
    match (value, model) {
        (Value::Object(all), Value::Object(wanted)) => wanted
            .iter()
            .filter_map(|(key, model)| Some((key.clone(), shaped_like(all.get(key)?, model))))
            .collect(),
        (Value::Array(all), Value::Array(wanted)) if !wanted.is_empty() => all
            .iter()
            .zip(wanted.iter().cycle())
            .map(|(value, model)| shaped_like(value, model))
            .collect(),
        // 30 and 30.0 are one number.
        (Value::Number(a), Value::Number(b)) if a.as_f64() == b.as_f64() => model.clone(),
        _ => value.clone(),
    }
}
