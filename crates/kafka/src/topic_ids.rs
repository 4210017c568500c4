//! The ids of topics, which tell a recreated topic from its predecessor. The rdkafka crate does not
//! wrap `DescribeTopics`, so this module calls librdkafka directly.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use greenflag_events::Digest;
use greenflag_runtime::{Error, Result};
use rdkafka::bindings as ffi;
use rdkafka::consumer::Consumer;
use rdkafka::types::RDKafkaErrorCode;

use crate::settings::{REQUEST_TIMEOUT, Reader};

/// By name. A topic that does not exist is left out.
pub fn fetch_topic_ids(reader: &Reader, topics: &[String]) -> Result<BTreeMap<String, Digest>> {
    let names: Result<Vec<CString>, _> =
        topics.iter().map(|topic| CString::new(&**topic)).collect();
    let names = names.map_err(Error::backend)?;
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let client = reader.client().native_ptr();
    // SAFETY: `client` and `names` outlive this block. The request copies `collection` and holds
    // its own reference to `queue`. `event` is read only before it is destroyed.
    unsafe {
        let queue = ffi::rd_kafka_queue_new(client);
        let collection =
            ffi::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        ffi::rd_kafka_DescribeTopics(client, collection, std::ptr::null(), queue);
        ffi::rd_kafka_TopicCollection_destroy(collection);
        let event = ffi::rd_kafka_queue_poll(queue, REQUEST_TIMEOUT.as_millis() as i32);
        ffi::rd_kafka_queue_destroy(queue);
        if event.is_null() {
            return Err(Error::backend("no broker answered a request to describe the topics"));
        }
        let ids = read_event(event);
        ffi::rd_kafka_event_destroy(event);
        ids
    }
}

/// # Safety
///
/// `event` must be the live result of `rd_kafka_DescribeTopics`.
unsafe fn read_event(event: *mut ffi::rd_kafka_event_t) -> Result<BTreeMap<String, Digest>> {
    let make_error = |code| Error::backend(format!("cannot describe the topics: {code}"));
    let mut ids = BTreeMap::new();
    // SAFETY: every pointer below is owned by `event`, and the array has `count` elements.
    unsafe {
        let code = RDKafkaErrorCode::from(ffi::rd_kafka_event_error(event));
        if code != RDKafkaErrorCode::NoError {
            return Err(make_error(code));
        }
        let mut count = 0;
        let result = ffi::rd_kafka_event_DescribeTopics_result(event);
        let descriptions = ffi::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        for index in 0..count {
            let description = *descriptions.add(index);
            let error = ffi::rd_kafka_TopicDescription_error(description);
            match RDKafkaErrorCode::from(ffi::rd_kafka_error_code(error)) {
                RDKafkaErrorCode::NoError => {}
                RDKafkaErrorCode::UnknownTopicOrPartition => continue,
                code => return Err(make_error(code)),
            }
            let name = CStr::from_ptr(ffi::rd_kafka_TopicDescription_name(description));
            let uuid = ffi::rd_kafka_TopicDescription_topic_id(description);
            let id = ffi::rd_kafka_Uuid_most_significant_bits(uuid)
                ^ ffi::rd_kafka_Uuid_least_significant_bits(uuid);
            ids.insert(name.to_string_lossy().into_owned(), Digest(id as u64));
        }
    }
    Ok(ids)
}
