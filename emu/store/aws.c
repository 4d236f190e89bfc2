#include "store/aws.h"

#include "base/file.h"
#include "base/text.h"

#define DEFAULT_REGION "us-east-1"

static char *from_environment(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? copy_text(value) : NULL;
}

static void fill_from_environment(char **setting, const char *name)
{
    if (!*setting)
        *setting = from_environment(name);
}

static char **setting_named(struct aws *aws, const char *name)
{
    const struct {
        const char *name;
        char **setting;
    } settings[] = {
        {"aws_access_key_id", &aws->key_id}, {"aws_secret_access_key", &aws->secret},
        {"aws_session_token", &aws->token},  {"region", &aws->region},
        {"endpoint_url", &aws->endpoint},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcasecmp(name, settings[i].name) == 0)
            return settings[i].setting;
    }
    return NULL;
}

// Fills what is still unset from one section of an INI text, and says whether there was one.
static bool read_section(char *text, const char *section, struct aws *aws)
{
    bool found = false;
    bool inside = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        line = text_trim(line);
        if (line[0] == '[') {
            line[strcspn(line, "]")] = '\0';
            inside = strcmp(text_trim(line + 1), section) == 0;
            found |= inside;
        } else if (inside && strchr(line, '=')) {
            char **setting = setting_named(aws, text_trim(strsep(&line, "=")));
            const char *value = text_trim(line);
            if (setting && !*setting && value[0])
                *setting = copy_text(value);
        }
    }
    return found;
}

static struct error *read_file(const char *variable, const char *name, const char *section,
                               struct aws *aws, bool *found)
{
    OWNED(heap) char *path = from_environment(variable);
    const char *home = getenv("HOME");
    if (!path && home)
        path = format("%s/.aws/%s", home, name);
    if (!path || !path_exists(path))
        return NULL;
    OWNED(vector) struct buffer text = {0};
    TRY(read_whole_file(path, &text));
    *found |= read_section((char *)text.items, section, aws);
    return NULL;
}

static struct error *read_profile(struct aws *out)
{
    OWNED(heap) char *named = from_environment("AWS_PROFILE");
    const char *name = named ? named : "default";
    OWNED(heap) char *section = format(strcmp(name, "default") ? "profile %s" : "%s", name);
    bool found = false;
    TRY(read_file("AWS_SHARED_CREDENTIALS_FILE", "credentials", name, out, &found));
    TRY(read_file("AWS_CONFIG_FILE", "config", section, out, &found));
    if (named && !found)
        return error_new("AWS_PROFILE: no profile '%s' in the credentials or config file", name);
    return NULL;
}

// These go into headers, where a line break would start another.
static bool has_line_break(const char *text)
{
    return text && strpbrk(text, "\r\n");
}

static struct error *check_settings(const struct aws *aws)
{
    if (!aws->key_id != !aws->secret)
        return error_new("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY go together; one is not set");
    if (has_line_break(aws->key_id) || has_line_break(aws->token))
        return error_new("the AWS key id or session token holds a line break");
    if (!text_is_word(aws->region, "-_"))
        return error_new("'%s' is not an AWS region", aws->region);
    return NULL;
}

struct error *aws_load(struct aws *out)
{
    OWNED(aws) struct aws profile = {0};
    TRY(read_profile(&profile));

    // The three parts of the credentials make sense only if they come from one place.
    out->key_id = from_environment("AWS_ACCESS_KEY_ID");
    out->secret = from_environment("AWS_SECRET_ACCESS_KEY");
    if (out->key_id || out->secret) {
        out->token = from_environment("AWS_SESSION_TOKEN");
    } else {
        out->key_id = TAKE(profile.key_id);
        out->secret = TAKE(profile.secret);
        out->token = TAKE(profile.token);
    }

    fill_from_environment(&out->region, "AWS_REGION");
    fill_from_environment(&out->region, "AWS_DEFAULT_REGION");
    if (!out->region)
        out->region = profile.region ? TAKE(profile.region) : copy_text(DEFAULT_REGION);
    fill_from_environment(&out->endpoint, "AWS_ENDPOINT_URL_S3");
    fill_from_environment(&out->endpoint, "AWS_ENDPOINT_URL");
    if (!out->endpoint)
        out->endpoint = TAKE(profile.endpoint);
    return check_settings(out);
}

void aws_cleanup(struct aws *aws)
{
    free(aws->key_id);
    free(aws->secret);
    free(aws->token);
    free(aws->region);
    free(aws->endpoint);
}

bool aws_is_revealed_by(const struct aws *aws, const char *text)
{
    return (aws->secret && strstr(text, aws->secret)) || (aws->token && strstr(text, aws->token));
}
