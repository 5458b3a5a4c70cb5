//! A request and a reply of any operation. Each holds its typed value until a transport needs JSON.

use std::any::Any;
use std::fmt::{self, Debug};

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer, ser};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::{Code, Error, Info, Operation, Result};

/// Its JSON is `{"NAME": FIELDS}`.
#[derive(Debug)]
pub struct Request(Box<dyn AnyOperation>);

trait AnyOperation: Any + Debug + Send + Sync {
    fn info(&self) -> Info;
    fn request_id(&self) -> Option<&str>;
    fn fields(&self) -> Result<Value>;
}

impl<O: Operation> AnyOperation for O {
    fn info(&self) -> Info {
        O::INFO
    }

    fn request_id(&self) -> Option<&str> {
        Operation::request_id(self)
    }

    fn fields(&self) -> Result<Value> {
        to_json(self)
    }
}

impl<O: Operation> From<O> for Request {
    fn from(operation: O) -> Self {
        Self(Box::new(operation))
    }
}

impl Request {
    pub fn info(&self) -> Info {
        self.0.info()
    }

    pub fn request_id(&self) -> Option<&str> {
        self.0.request_id()
    }

    pub fn is<O: Operation>(&self) -> bool {
        self.get::<O>().is_some()
    }

    pub fn get<O: Operation>(&self) -> Option<&O> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    pub fn into_typed<O: Operation>(self) -> Result<O> {
        (self.0 as Box<dyn Any>).downcast().map(|op| *op).map_err(|_| not_a::<O>())
    }

    /// What a receipt's hash is taken of.
    pub fn receipt_body(&self) -> Result<Value> {
        match self.info() {
            Info { receipt_name: Some(name), .. } => to_json(&(name, self.0.fields()?)),
            Info { name, .. } => to_json(&(name, self)),
        }
    }
}

impl Serialize for Request {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.info().name, self.0.fields().map_err(ser::Error::custom)?)])
    }
}

/// One that came from the daemon's socket stays JSON until somebody asks for its type.
pub struct Reply {
    body: Box<dyn AnyReply>,
    /// The request had been carried out before, and this is the reply that it got then.
    pub replayed: bool,
}

trait AnyReply: Any + Send {
    fn to_json(&self) -> Result<Value>;
    fn to_text(&self) -> Result<Box<RawValue>>;
}

impl<T: Serialize + Send + 'static> AnyReply for T {
    fn to_json(&self) -> Result<Value> {
        to_json(self)
    }

    fn to_text(&self) -> Result<Box<RawValue>> {
        to_raw_value(self).map_err(unwritable)
    }
}

impl Reply {
    pub fn new(body: impl Serialize + Send + 'static) -> Self {
        Self { body: Box::new(body), replayed: false }
    }

    pub fn replayed_if(self, replayed: bool) -> Self {
        Self { replayed, ..self }
    }

    pub fn get_mut<T: 'static>(&mut self) -> Option<&mut T> {
        (&mut *self.body as &mut dyn Any).downcast_mut()
    }

    pub fn into_typed<T: DeserializeOwned + 'static>(self) -> Result<T> {
        match (self.body as Box<dyn Any>).downcast::<T>().map_err(|other| other.downcast::<Value>())
        {
            Ok(typed) => Ok(*typed),
            Err(Ok(json)) => T::deserialize(*json).map_err(other_version),
            Err(Err(_)) => Err(not_a::<T>()),
        }
    }

    /// A reply that is replayed says so, even if its type has no field for that.
    pub fn into_json(mut self) -> Result<Value> {
        let mut json = self.get_mut().map(Value::take).map_or_else(|| self.body.to_json(), Ok)?;
        if let Some(fields) = json.as_object_mut().filter(|_| self.replayed) {
            fields.insert("replayed".into(), true.into());
        }
        Ok(json)
    }

    /// The text of [`Self::into_json`], which is much quicker to make directly.
    pub fn into_text(self) -> Result<Box<RawValue>> {
        if self.replayed { self.into_json()?.to_text() } else { self.body.to_text() }
    }
}

/// A reply may hold a credential, so none of it is shown.
impl Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Reply(..)")
    }
}

pub fn to_json(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(unwritable)
}

fn unwritable(error: serde_json::Error) -> Error {
    Error::new(Code::InternalError, error.to_string())
}

pub(crate) fn other_version(_: serde_json::Error) -> Error {
    let advice = "the daemon is of another version; run `rota stop`, then `rota start`";
    Error::new(Code::InternalError, advice)
}

fn not_a<T>() -> Error {
    let expected = std::any::type_name::<T>();
    Error::new(Code::InternalError, format!("a message is not of the type {expected}"))
}
