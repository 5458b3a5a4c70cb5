//! The columns that a statement writes.

use super::Value;

/// Columns with their values.
pub(crate) type Values = Vec<(&'static str, Value)>;

/// Each column takes the variable of its own name, or the expression that follows its `=`.
macro_rules! values {
    (@value $column:ident $value:expr) => { $value };
    (@value $column:ident) => { $column };
    ($($column:ident $(= $value:expr)?),+) => {
        vec![$((stringify!($column), $crate::sql::ToColumn::to_column(&values!(@value $column $($value)?)))),+]
    };
}
pub(crate) use values;
