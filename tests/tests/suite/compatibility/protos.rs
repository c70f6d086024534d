//! The protos, on the wire and in generated code.

use prost::Message;
use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorSet};

use super::{Facts, keeps};

fn add_values(scope: &str, enums: &[EnumDescriptorProto], facts: &mut Facts) {
    for it in enums {
        facts.extend(
            it.value.iter().map(|value| format!("{scope}.{} {} = {}", it.name(), value.name(), value.number())),
        );
    }
}

fn add_fields(scope: &str, messages: &[DescriptorProto], facts: &mut Facts) {
    for message in messages {
        let name = format!("{scope}.{}", message.name());
        for field in &message.field {
            let kind = field.type_name.as_deref().unwrap_or(field.r#type().as_str_name());
            let oneof = field.oneof_index.map(|index| format!(" in {}", message.oneof_decl[index as usize].name()));
            let (label, oneof) = (field.label().as_str_name(), oneof.unwrap_or_default());
            facts.insert(format!("{name} {} = {}: {label} {kind}{oneof}", field.name(), field.number()));
        }
        add_fields(&name, &message.nested_type, facts);
        add_values(&name, &message.enum_type, facts);
    }
}

#[test]
fn the_protos_only_grow() {
    let mut facts = Facts::new();
    let files = FileDescriptorSet::decode(sitrep_proto::v1::DESCRIPTOR).unwrap().file;
    for file in files.iter().filter(|file| file.package().starts_with("sitrep.")) {
        facts.extend(file.message_type.iter().map(|it| format!("{}.{} in {}", file.package(), it.name(), file.name())));
        add_fields(file.package(), &file.message_type, &mut facts);
        add_values(file.package(), &file.enum_type, &mut facts);
        for service in &file.service {
            facts.extend(service.method.iter().map(|call| {
                let [takes, gives] =
                    [call.client_streaming(), call.server_streaming()].map(|it| if it { "stream " } else { "" });
                let name = format!("{}.{}/{}", file.package(), service.name(), call.name());
                format!("{name}({takes}{}) returns ({gives}{})", call.input_type(), call.output_type())
            }));
        }
    }
    keeps("protos.txt", &facts);
}
