//! A request and a reply of any operation. Each holds its typed value until a transport needs JSON.

use std::any::Any;
use std::fmt::{self, Debug};

use serde::{Serialize, Serializer, ser};
use serde_json::Value;

use crate::{Code, Error, Info, Operation, Result};

/// Its JSON is `{"NAME": FIELDS}`.
#[derive(Debug)]
pub struct Request(Box<dyn AnyOperation>);

trait AnyOperation: Any + Debug + Send + Sync {
    fn info(&self) -> Info;
    fn request_id(&self) -> Option<&str>;
    fn fields(&self) -> Result<Value>;
    fn decode_outcome(&self, json: &[u8]) -> serde_json::Result<Result<Reply>>;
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

    fn decode_outcome(&self, json: &[u8]) -> serde_json::Result<Result<Reply>> {
        Ok(serde_json::from_slice::<Result<O::Reply>>(json)?.map(Reply::new))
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
        downcast(self.0)
    }

    /// What a receipt's hash is taken of.
    pub fn receipt_body(&self) -> Result<Value> {
        match self.info() {
            Info { receipt_name: Some(name), .. } => to_json(&(name, self.0.fields()?)),
            Info { name, .. } => to_json(&(name, self)),
        }
    }

    /// Reads the daemon's answer to this request.
    pub(crate) fn decode_outcome(&self, json: &[u8]) -> serde_json::Result<Result<Reply>> {
        self.0.decode_outcome(json)
    }
}

impl Serialize for Request {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.info().name, self.0.fields().map_err(ser::Error::custom)?)])
    }
}

pub struct Reply {
    body: Box<dyn AnyReply>,
    /// The request had been carried out before, and this is the reply that it got then.
    pub replayed: bool,
}

trait AnyReply: Any + Send {
    fn to_json(&self) -> Result<Value>;
}

impl<T: Serialize + Send + 'static> AnyReply for T {
    fn to_json(&self) -> Result<Value> {
        to_json(self)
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

    pub fn into_typed<T: 'static>(self) -> Result<T> {
        downcast(self.body)
    }

    /// A reply that is replayed says so, even if its type has no field for that.
    pub fn into_json(self) -> Result<Value> {
        let mut json = self.body.to_json()?;
        if let Some(fields) = json.as_object_mut().filter(|_| self.replayed) {
            fields.insert("replayed".into(), true.into());
        }
        Ok(json)
    }
}

/// A reply may hold a credential, so none of it is shown.
impl Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Reply(..)")
    }
}

pub fn to_json(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(|error| Error::new(Code::InternalError, error.to_string()))
}

fn downcast<T: 'static>(value: Box<dyn Any>) -> Result<T> {
    value.downcast().map(|value| *value).map_err(|_| {
        let expected = std::any::type_name::<T>();
        Error::new(Code::InternalError, format!("a message is not of the type {expected}"))
    })
}
