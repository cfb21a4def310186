#include "tools/report/html.h"

#include <stdarg.h>
#include <string.h>

#include "config.h"

static const char style[] =
    "body{font:15px/1.5 system-ui,'Liberation Sans',sans-serif;color:#1d2430;background:#fff;"
    "max-width:1040px;margin:0 auto;padding:28px 20px}\n"
    "h1{font-size:26px;margin:0 0 4px}\n"
    "h2{font-size:20px;margin:36px 0 4px;padding-top:18px;border-top:1px solid #d9dee6}\n"
    "h3{font-size:16px;margin:28px 0 4px}\n"
    "h1,h2,h3,li,figcaption{overflow-wrap:anywhere}\n"
    "p{margin:4px 0 10px}\n"
    ".aside,.notes,footer{color:#5b6675;font-size:13px}\n"
    "footer{margin-top:36px}\n"
    ".summary{background:#f2f6fb;border-left:4px solid #2b6cb0;margin:14px 0;padding:10px 18px;"
    "list-style:none}\n"
    ".summary li{margin:5px 0}\n"
    ".summary li:first-child{font-weight:600}\n"
    ".advice{background:#fff3e6;border-left:4px solid #e8833a;margin:6px 0;padding:10px 36px}\n"
    ".notes{padding-left:18px;margin:4px 0}\n"
    ".figures{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(420px,100%),1fr));"
    "gap:6px 28px}\n"
    "figure{margin:8px 0;break-inside:avoid}\n"
    "figcaption{font-weight:600;font-size:14px}\n"
    "svg{display:block;width:100%;height:auto;font-size:11px;fill:#5b6675;overflow:visible}\n"
    ".grid{stroke:#e3e7ed;fill:none}\n"
    ".curve{fill:none;stroke-width:1.8;stroke-linejoin:round}\n"
    ".legend{font-size:12px;color:#5b6675}\n"
    ".legend span{display:inline-block;margin-right:14px}\n"
    ".legend i{display:inline-block;width:10px;height:10px;border-radius:2px;margin-right:5px}\n"
    ".scroll{overflow-x:auto}\n"
    "table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:4px 8px;text-align:right;border-bottom:1px solid #e9ecf1}\n"
    "td{white-space:nowrap}\n"
    "th{color:#5b6675;font-weight:600;border-color:#c5ccd6;vertical-align:bottom}\n"
    ".text{text-align:left}\n"
    ".flagged{background:#fff3e6;font-weight:600}\n"
    ".bar{display:flex;height:12px;min-width:180px;background:#edf0f4}\n"
    ".idle{fill:#edf0f4;background:#edf0f4}\n"
    ".p0{fill:#e8833a;background:#e8833a}.p1{fill:#2b6cb0;background:#2b6cb0}\n"
    ".p2{fill:#2f9e77;background:#2f9e77}.p3{fill:#9c5fc0;background:#9c5fc0}\n"
    ".p4{fill:#64748b;background:#64748b}\n"
    "summary{cursor:pointer;color:#2b6cb0;margin:8px 0}\n"
    "*{print-color-adjust:exact}\n";

void html_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

void html_element(FILE *out, const char *tag, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tidy(text, sizeof text);
    fprintf(out, "<%s>", tag);
    html_text(out, text);
    fprintf(out, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}

void html_list(FILE *out, const char *class, const json_t *strings)
{
    if (!json_array_size(strings))
        return;
    fprintf(out, "<ul class=%s>\n", class);
    for (size_t i = 0; i < json_array_size(strings); i++)
        html_element(out, "li", "%s", json_string_value(json_array_get(strings, i)));
    fputs("</ul>\n", out);
}

void html_table(FILE *out, const char *const *headings, size_t count)
{
    fputs("<div class=scroll><table><tr>\n", out);
    for (size_t i = 0; i < count; i++) {
        bool is_text = *headings[i] == '<';
        html_element(out, is_text ? "th class=text" : "th", "%s", headings[i] + is_text);
    }
}

void html_table_end(FILE *out)
{
    fputs("</table></div>\n", out);
}

void html_begin(FILE *out, const char *title)
{
    fputs("<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
          "<meta name=viewport content='width=device-width,initial-scale=1'>\n",
          out);
    html_element(out, "title", "InfiniCCL report: %s", title);
    fprintf(out, "<style>\n%s</style>\n<body>\n", style);
    html_element(out, "h1", "InfiniCCL report: %s", title);
}

void html_end(FILE *out)
{
    fputs("<footer>Made by iccl-report " PACKAGE_VERSION ".</footer>\n</body>\n</html>\n", out);
}
